larder_folder(larder_cli_inspect
  SOURCES cached_answer.cpp client_checks.cpp decoded_answer.cpp entry_layout.cpp entry_stats.cpp filter.cpp
          host_checks.cpp hot_names.cpp mentions.cpp resolver_activity.cpp resolver_checks.cpp xdp_checks.cpp
          zone_usage.cpp
  USES larder_answers larder_cli_text larder_purge larder_report larder_xdp)
