find_package(nlohmann_json REQUIRED)

larder_folder(larder_report SOURCES report.cpp report_socket.cpp USES larder_daemon larder_dns)
target_link_libraries(larder_report PRIVATE nlohmann_json::nlohmann_json)
