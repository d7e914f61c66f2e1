larder_test(reliability_test
  SOURCES crash_test.cpp damage_test.cpp fixture_test.cpp race_test.cpp snapshot_test.cpp tripwire.cpp
  USES larder_dns larder_server)
file(ARCHIVE_EXTRACT INPUT ${PROJECT_SOURCE_DIR}/tests/fixtures/format-1.tar.xz
     DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/format-1)
target_compile_definitions(reliability_test PRIVATE LARDER_FIXTURES="${CMAKE_CURRENT_BINARY_DIR}")

# The client of the system tests that need more load than Python gives.
add_executable(specimen_client specimen_client.cpp)
set_target_properties(specimen_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_include_directories(specimen_client PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(specimen_client PRIVATE larder_dns)
