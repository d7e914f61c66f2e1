# NAME_fuzz.cpp is a libFuzzer target, and seeds/NAME/ holds its seeds and every input that once broke it. With
# -fsanitize=fuzzer-no-link among the compiler's flags, as tests/soak/fuzz sets it, the targets are fuzzers. Otherwise
# they are tests, which replay the seeds and `variations` of each.
add_library(larder_fuzz_replay OBJECT replay.cpp)
target_include_directories(larder_fuzz_replay PRIVATE ${PROJECT_SOURCE_DIR})
add_custom_target(fuzzers)

function(larder_fuzzer name variations)
  add_executable(${name}_fuzz ${name}_fuzz.cpp)
  add_dependencies(fuzzers ${name}_fuzz)
  set_target_properties(${name}_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(${name}_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_fuzz PRIVATE -O1)
  target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
    return()
  endif()
  target_link_libraries(${name}_fuzz PRIVATE larder_fuzz_replay)
  file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
  add_test(NAME fuzz.${name} COMMAND ${name}_fuzz ${variations} ${seeds})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

larder_fuzzer(arena 100 larder_server)
larder_fuzzer(entry 1000 larder_dns)
larder_fuzzer(message 500 larder_dns)
larder_fuzzer(ring 200 larder_server)
larder_fuzzer(snapshot 200 larder_server)
