larder_folder(larder_resolver_worker
  SOURCES admission.cpp alias_boundaries.cpp alias_chain.cpp cookies.cpp fair_shares.cpp miss_handler.cpp
          miss_replies.cpp pending_queries.cpp query_log.cpp query_samples.cpp responder.cpp setup.cpp
          special_names.cpp worker.cpp
  USES larder_resolver_sources)
