larder_test(arena_test SOURCES format_test.cpp mapping_test.cpp program_test.cpp scout_test.cpp USES larder_test_support)
