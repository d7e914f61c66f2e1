pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

larder_folder(larder_resolver_config
  SOURCES config.cpp networks.cpp toml_file.cpp word_lines.cpp
  USES larder_resolver_base larder_answers larder_text larder_valkey PkgConfig::tomlplusplus)
