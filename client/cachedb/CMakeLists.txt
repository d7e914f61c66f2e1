add_subdirectory(format)

larder_folder(larder_cachedb
  SOURCES listener.cpp open_misses.cpp resp.cpp server.cpp session.cpp store.cpp
  USES larder_answers larder_daemon larder_unbound_format)
larder_program(larder-cachedb SOURCES main.cpp USES larder_cachedb)
