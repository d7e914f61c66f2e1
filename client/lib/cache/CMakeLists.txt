larder_folder(larder_cache
  SOURCES admin.cpp attachment.cpp channel.cpp handle.cpp open_misses.cpp
  USES larder_arena)
