# Through the shared library and against the real larderd, as a user's program would.
larder_test(api_test SOURCES c_api_test.cpp cpp_api_test.cpp USES larder::larder)
target_compile_definitions(api_test PRIVATE LARDERD="$<TARGET_FILE:larderd>" VERSION="${PROJECT_VERSION}")
add_dependencies(api_test larderd)

larder_program(out_of_memory_program SOURCES ${PROJECT_SOURCE_DIR}/tests/arena/out_of_memory_program.cpp
               USES larder_program Threads::Threads)
set_target_properties(out_of_memory_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
