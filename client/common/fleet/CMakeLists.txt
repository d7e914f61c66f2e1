larder_folder(larder_fleet
  SOURCES follower.cpp format.cpp host_files.cpp purge_applier.cpp purge_log.cpp purge_set.cpp remote_cache.cpp
  USES larder_answers larder_purge larder_valkey Threads::Threads)
