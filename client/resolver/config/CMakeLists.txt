pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

larder_folder(larder_resolver_config
  SOURCES config.cpp networks.cpp own_addresses.cpp resolv_conf.cpp toml_file.cpp upstream_lists.cpp word_lines.cpp
          zone_name.cpp
  USES larder_resolver_base larder_answers larder_text larder_valkey PkgConfig::tomlplusplus)
