find_package(nlohmann_json REQUIRED)
pkg_check_modules(cli_libraries REQUIRED IMPORTED_TARGET ldns libidn2 libpcap zlib)

larder_folder(larder_cli
  SOURCES anatomy.cpp answer.cpp cached.cpp census.cpp filter.cpp host_checks.cpp hot_names.cpp name_list.cpp
          screen.cpp server_link.cpp terminal.cpp zones.cpp
          commands/doctor.cpp commands/dump.cpp commands/get.cpp commands/load.cpp commands/purge.cpp
          commands/segments.cpp commands/stats.cpp commands/top.cpp commands/upkeep.cpp
          formats/capture.cpp formats/formats.cpp formats/input.cpp formats/json_dump.cpp formats/text_dump.cpp
          formats/unbound_dump.cpp formats/zone.cpp
          text/fields.cpp text/json.cpp text/record_data.cpp text/record_line.cpp text/words.cpp
  USES larder_dns larder_fleet larder_daemon)
target_link_libraries(larder_cli PRIVATE PkgConfig::cli_libraries nlohmann_json::nlohmann_json Threads::Threads)

larder_program(larder SOURCES main.cpp USES larder_cli)
