larder_folder(larder_cache
  SOURCES attachment.cpp channel.cpp handle.cpp
  USES larder_arena)
