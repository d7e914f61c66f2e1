larder_folder(larder_resolver_worker
  SOURCES alias_boundaries.cpp alias_chain.cpp fair_shares.cpp miss_handler.cpp miss_replies.cpp special_names.cpp
          pending_queries.cpp query_log.cpp responder.cpp setup.cpp worker.cpp
  USES larder_resolver_sources)
