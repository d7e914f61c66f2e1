# Through the shared library and against the real larderd, as a user's program would.
larder_test(api_test SOURCES c_api_test.cpp cpp_api_test.cpp find_test.cpp USES larder::larder)
target_compile_definitions(api_test PRIVATE LARDERD="$<TARGET_FILE:larderd>" LARDER="$<TARGET_FILE:larder>"
                                            VERSION="${PROJECT_VERSION}")
add_dependencies(api_test larderd larder)
