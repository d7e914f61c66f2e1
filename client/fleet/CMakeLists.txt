pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET GLOBAL hiredis)

larder_folder(larder_fleet
  SOURCES access.cpp cluster.cpp follower.cpp format.cpp host_files.cpp node.cpp purge_applier.cpp
          purge_log.cpp purge_set.cpp resp.cpp second_level.cpp session.cpp slot_map.cpp
  USES larder_net larder_purge PkgConfig::hiredis Threads::Threads)
