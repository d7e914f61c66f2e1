larder_folder(larder_jobs
  SOURCES purge_job.cpp purge_log.cpp resize_job.cpp snapshotter.cpp
  USES larder_scan larder_store)
