larder_folder(larder_resolver_supervisor
  SOURCES account.cpp file_changes.cpp forked_workers.cpp metrics.cpp query_log_writer.cpp reloader.cpp supervisor.cpp
          takeover.cpp worker_pool.cpp
  USES larder_resolver_listeners)
