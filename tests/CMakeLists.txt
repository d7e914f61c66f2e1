find_package(doctest REQUIRED)

add_library(larder_test_main OBJECT main.cpp)
target_link_libraries(larder_test_main PUBLIC doctest::doctest)
target_compile_definitions(larder_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

set(timeout_seconds 600)
if(CMAKE_CROSSCOMPILING)
  set(timeout_seconds 3600) # Under qemu-user, the longest test takes about ten minutes.
endif()

# Makes a doctest executable in tests/bin/, which is one ctest test of the same name.
function(larder_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>) # Tests take longer to compile than to run.
  target_link_libraries(${name} PRIVATE larder_test_main ${arg_USES})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT ${timeout_seconds}
    ENVIRONMENT LARDER_BUILD=${PROJECT_BINARY_DIR})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt client/*/CMakeLists.txt client/*/*/CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
