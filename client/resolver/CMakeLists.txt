pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

larder_folder(larder_resolver
  SOURCES config/config.cpp config/networks.cpp config/text_file.cpp config/toml_file.cpp listeners/handover.cpp
          listeners/tcp_listener.cpp listeners/udp_listener.cpp local/block_list.cpp local/hosts.cpp
          local/local_reply.cpp setup.cpp sources/failure_cache.cpp sources/fetch.cpp sources/health.cpp
          sources/line.cpp sources/lines.cpp sources/routes.cpp supervisor/account.cpp supervisor/crew.cpp
          supervisor/metrics.cpp supervisor/sockets.cpp supervisor/supervisor.cpp worker/journal.cpp worker/misses.cpp
          worker/prefetch.cpp worker/responder.cpp worker/worker.cpp
  USES larder_fleet PkgConfig::tomlplusplus)

larder_program(larder-resolver SOURCES main.cpp USES larder_resolver)
