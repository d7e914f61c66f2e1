find_package(nlohmann_json REQUIRED)
pkg_check_modules(format_libraries REQUIRED IMPORTED_TARGET GLOBAL libpcap zlib)

larder_folder(larder_cli_formats
  SOURCES bind_dump.cpp capture.cpp formats.cpp input.cpp json_dump.cpp name_list.cpp other_formats.cpp record_line.cpp
          text_dump.cpp unbound_dump.cpp zone.cpp
  USES larder_cli_inspect larder_cli_terminal)
target_link_libraries(larder_cli_formats PRIVATE PkgConfig::format_libraries nlohmann_json::nlohmann_json)
