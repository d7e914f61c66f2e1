pkg_check_modules(text_libraries REQUIRED IMPORTED_TARGET GLOBAL ldns libidn2)

larder_folder(larder_cli_text
  SOURCES field_checks.cpp fields.cpp json.cpp record_data.cpp svc_params.cpp typed_command.cpp words.cpp
  USES larder_text PkgConfig::text_libraries)
