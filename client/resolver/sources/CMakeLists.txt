larder_folder(larder_resolver_sources
  SOURCES connection_pool.cpp failure_cache.cpp fetch.cpp health_checker.cpp https_client.cpp merging_source.cpp
          routes.cpp stream_connections.cpp stream_pool.cpp upstream_connection.cpp upstream_health.cpp
          upstream_source.cpp
  USES larder_resolver_local larder_fleet)
