larder_folder(larder_store
  SOURCES cache.cpp index_writer.cpp reclaim.cpp recovery.cpp renewal_schedule.cpp segments.cpp
          size_estimator.cpp store.cpp
  USES larder_host)
