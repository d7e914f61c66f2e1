larder_folder(larder_resolver_supervisor
  SOURCES account.cpp file_changes.cpp forked_workers.cpp metrics.cpp query_log_writer.cpp reloader.cpp
          report_server.cpp supervisor.cpp takeover.cpp traffic_summary.cpp worker_pool.cpp
  USES larder_report larder_resolver_listeners)
