# Each FOLDER/test_NAME.py is the ctest test system.NAME.

# The distribution's Python comes first: it is the one that sees the distribution's pytest and dnspython.
find_program(LARDER_PYTHON python3 HINTS /usr/bin DOC "A Python that has pytest and dnspython")

# These are the longest tests. They start first, so that none is left running alone at the end.
set(longest "^system\\.(fetch_content|dnsdist_pitfalls|dnsdist|deb|cli_load)$")

file(GLOB files CONFIGURE_DEPENDS */test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE "^.*/test_(.*)\\.py$" "system.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${LARDER_PYTHON} -m pytest ${file})
  set_tests_properties(${name} PROPERTIES LABELS system TIMEOUT 600 ENVIRONMENT LARDER_BUILD=${PROJECT_BINARY_DIR})
  # pytest exits with 0 when it skips every test of a file, which ctest would report as a pass.
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in [^\n]*\n$")
  if(name STREQUAL system.release_build)
    # It may have to compile, so it starts first, while the other tests mostly wait.
    set_tests_properties(${name} PROPERTIES FIXTURES_SETUP releases COST 1000)
  elseif(name MATCHES "^system\\.release_")
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED releases)
  elseif(name MATCHES "${longest}")
    set_tests_properties(${name} PROPERTIES COST 500)
  endif()
endforeach()

# The tests build these outside the checkout. Here they get the compiler's warnings and the lint.
add_library(larder_consumers OBJECT ${PROJECT_SOURCE_DIR}/client/lib/examples/resolver.c consumer/answer.cpp)
target_link_libraries(larder_consumers PRIVATE larder::larder)
foreach(example values workers)
  add_executable(example-${example} ${PROJECT_SOURCE_DIR}/client/lib/examples/${example}.c)
  target_link_libraries(example-${example} PRIVATE larder::larder)
endforeach()
add_library(larder_calls OBJECT consumer/calls.cpp) # One unit cannot hold two main functions.
target_link_libraries(larder_calls PRIVATE larder::larder)
