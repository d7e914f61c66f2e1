pkg_check_modules(ldns REQUIRED IMPORTED_TARGET GLOBAL ldns)

larder_folder(larder_test_support SOURCES larderd.cpp messages.cpp USES larder_answers larder_server PkgConfig::ldns)
target_compile_definitions(larder_test_support PRIVATE LARDERD_PATH="$<TARGET_FILE:larderd>")
add_dependencies(larder_test_support larderd)
