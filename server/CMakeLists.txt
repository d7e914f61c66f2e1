add_subdirectory(host)
add_subdirectory(store)
add_subdirectory(jobs)

larder_folder(larder_server
  SOURCES clients.cpp metrics.cpp ring_reader.cpp server.cpp
  USES larder_jobs)

larder_program(larderd SOURCES main.cpp USES larder_server)
