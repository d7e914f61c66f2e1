larder_test(cache_test
  SOURCES attachment_test.cpp flush_budget_test.cpp handle_test.cpp open_misses_test.cpp release_test.cpp
          torn_read_test.cpp
  USES larder_test_support ${CMAKE_DL_LIBS})
target_compile_definitions(cache_test PRIVATE LIBLARDER_PATH="$<TARGET_FILE:larder_shared>")
target_link_options(cache_test PRIVATE LINKER:--wrap=munmap,--wrap=pthread_create)
add_dependencies(cache_test larder_shared)
