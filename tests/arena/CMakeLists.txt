larder_test(arena_test
  SOURCES format_test.cpp mapping_test.cpp prefetcher_test.cpp support/daemon/text_test.cpp
  USES larder_test_support)

larder_program(out_of_memory_program SOURCES support/daemon/out_of_memory_program.cpp USES larder_daemon Threads::Threads)
set_target_properties(out_of_memory_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
