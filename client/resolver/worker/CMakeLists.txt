larder_folder(larder_resolver_worker
  SOURCES miss_handler.cpp pending_queries.cpp query_log.cpp responder.cpp setup.cpp worker.cpp
  USES larder_resolver_sources)
