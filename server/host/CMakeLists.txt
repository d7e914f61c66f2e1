larder_folder(larder_host
  SOURCES arena_file.cpp cache_lock.cpp huge_pages.cpp memory_limit.cpp
  USES larder_arena larder_daemon)
