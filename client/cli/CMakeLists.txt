find_package(nlohmann_json REQUIRED)
pkg_check_modules(cli_libraries REQUIRED IMPORTED_TARGET libpcap zlib)

add_subdirectory(text)

larder_folder(larder_cli
  SOURCES commands/doctor.cpp commands/dump.cpp commands/get.cpp commands/load.cpp commands/purge.cpp
          commands/segments.cpp commands/server_link.cpp commands/stats.cpp commands/top.cpp commands/upkeep.cpp
          formats/decoded_answer.cpp formats/capture.cpp formats/formats.cpp formats/input.cpp formats/json_dump.cpp
          formats/name_list.cpp formats/record_line.cpp formats/text_dump.cpp formats/unbound_dump.cpp formats/zone.cpp
          inspect/anatomy.cpp inspect/cached.cpp inspect/census.cpp inspect/filter.cpp inspect/host_checks.cpp
          inspect/hot_names.cpp inspect/zones.cpp terminal/screen.cpp terminal/terminal.cpp
  USES larder_fleet larder_cli_text)
target_link_libraries(larder_cli PRIVATE PkgConfig::cli_libraries nlohmann_json::nlohmann_json Threads::Threads)

larder_program(larder SOURCES main.cpp USES larder_cli)
