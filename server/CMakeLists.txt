larder_folder(larder_server
  SOURCES arena_file.cpp cache.cpp cache_lock.cpp clients.cpp huge_pages.cpp index_writer.cpp memory_limit.cpp
          metrics.cpp purge_job.cpp purge_log.cpp reclaim.cpp recovery.cpp resize_job.cpp ring_reader.cpp segments.cpp
          server.cpp snapshotter.cpp store.cpp
  USES larder_daemon larder_scan)

larder_program(larderd SOURCES main.cpp USES larder_server)
