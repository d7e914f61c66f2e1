larder_folder(larder_store
  SOURCES cache.cpp index_writer.cpp reclaim.cpp recovery.cpp segments.cpp store.cpp
  USES larder_host)
