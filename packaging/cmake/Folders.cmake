# Compiler settings, and the functions that make each folder a target.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
if(LARDER_WERROR)
  add_compile_options(-Werror)
endif()
if(LARDER_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Instrumented code is slow to optimise, so only the targets that the tests spend their time in get that.
function(larder_optimize_under_sanitizers target)
  if(LARDER_SANITIZE)
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()

# Makes the current folder a static library. Its headers are reached through a private tree that links to this folder
# alone, so including a folder that the target does not depend on fails to compile.
function(larder_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/folders/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  add_library(${target} STATIC ${arg_SOURCES})
  target_include_directories(${target} PUBLIC ${root})
  target_link_libraries(${target} PUBLIC ${arg_USES})
  if(folder MATCHES "^(arena|server|client/cache|client/dns|bench/.*)$")
    larder_optimize_under_sanitizers(${target})
  endif()
endfunction()

# Makes a program in bin/, on mimalloc unless a sanitizer needs the heap.
function(larder_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${target} ${arg_SOURCES})
  if(LARDER_SANITIZE)
    target_link_options(${target} PRIVATE -no-pie) # Relocating UBSan's tables would slow every start.
  else()
    find_library(LARDER_MIMALLOC mimalloc REQUIRED)
    target_link_libraries(${target} PRIVATE -Wl,--push-state,--no-as-needed ${LARDER_MIMALLOC} -Wl,--pop-state)
  endif()
  # The benchmark has an operator new of its own, which counts bytes.
  if(NOT LARDER_SANITIZE AND NOT target STREQUAL "larder-bench")
    if(NOT TARGET larder_operator_new)
      add_library(larder_operator_new OBJECT ${PROJECT_SOURCE_DIR}/arena/program/operator_new.cpp)
      target_link_libraries(larder_operator_new PUBLIC larder_program)
    endif()
    target_link_libraries(${target} PRIVATE larder_operator_new)
  endif()
  target_link_libraries(${target} PRIVATE ${arg_USES})
endfunction()
