pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

larder_folder(larder_resolver
  SOURCES setup.cpp
          config/config.cpp config/networks.cpp config/text_file.cpp config/toml_file.cpp
          local/block_list.cpp local/hosts.cpp local/local_reply.cpp
          supervisor/account.cpp supervisor/crew.cpp supervisor/metrics.cpp supervisor/sockets.cpp
          supervisor/supervisor.cpp
          upstream/failure_cache.cpp upstream/fetch.cpp upstream/health.cpp upstream/line.cpp upstream/lines.cpp
          upstream/routes.cpp
          worker/handover.cpp worker/journal.cpp worker/misses.cpp worker/prefetch.cpp worker/responder.cpp
          worker/tcp_listener.cpp worker/udp_listener.cpp worker/worker.cpp
  USES larder_dns larder_fleet larder_net PkgConfig::tomlplusplus)

larder_program(larder-resolver SOURCES main.cpp USES larder_resolver)
