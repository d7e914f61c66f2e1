larder_test(resolver_test
  SOURCES failure_cache_test.cpp misses_test.cpp pending_queries_test.cpp retries_test.cpp routes_test.cpp
          upstream_health_test.cpp worker_pool_test.cpp
  USES larder_resolver_supervisor)
