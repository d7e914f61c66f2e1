larder_folder(larder_resolver_supervisor
  SOURCES account.cpp forked_workers.cpp metrics.cpp supervisor.cpp worker_pool.cpp
  USES larder_resolver_listeners)
