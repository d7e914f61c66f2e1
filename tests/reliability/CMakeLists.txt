larder_test(reliability_test
  SOURCES crash_test.cpp damage_test.cpp fixture_test.cpp race_test.cpp tripwire.cpp ../arena/scan/snapshot_test.cpp
  USES larder_answers larder_server)
larder_optimize_under_sanitizers(reliability_test)
file(ARCHIVE_EXTRACT INPUT ${PROJECT_SOURCE_DIR}/tests/fixtures/format-1.tar.xz
     DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/format-1)
target_compile_definitions(reliability_test PRIVATE LARDER_FIXTURES="${CMAKE_CURRENT_BINARY_DIR}")

# This is the client of the system tests that need more load than Python gives.
add_executable(checking_client checking_client.cpp)
set_target_properties(checking_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_include_directories(checking_client PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(checking_client PRIVATE larder_answers)
larder_optimize_under_sanitizers(checking_client)

# These are the reader's tests, built from the edited headers that tests/soak/mutants puts in mutant/.
add_executable(mutant_test EXCLUDE_FROM_ALL race_test.cpp tripwire.cpp ../arena/prefetcher_test.cpp ../../arena/scan/walk.cpp)
set_target_properties(mutant_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                                             EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(mutant_test PRIVATE ${PROJECT_BINARY_DIR}/mutant ${PROJECT_SOURCE_DIR}/tests
                                               ${PROJECT_SOURCE_DIR})
target_compile_options(mutant_test PRIVATE -O0 -w)
target_link_options(mutant_test PRIVATE LINKER:--allow-multiple-definition) # This walk.cpp wins over the library's.
target_link_libraries(mutant_test PRIVATE larder_test_main larder_server)
