find_package(fmt REQUIRED)
find_path(LARDER_CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET GLOBAL libevent_core libevent_extra)

larder_folder(larder_daemon
  SOURCES address.cpp cgroups.cpp event_loop.cpp http_server.cpp log.cpp metrics_text.cpp service.cpp units.cpp
  USES larder_base fmt::fmt PkgConfig::libevent)
target_include_directories(larder_daemon SYSTEM PUBLIC ${LARDER_CLI11_INCLUDE})
target_compile_definitions(larder_daemon PRIVATE LARDER_VERSION="${PROJECT_VERSION}")
