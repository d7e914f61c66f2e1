larder_folder(larder_xdp SOURCES attachment.cpp interface.cpp program.cpp rings.cpp USES larder_daemon)

pkg_check_modules(libbpf IMPORTED_TARGET GLOBAL libbpf>=1.0)
find_program(LARDER_BPF_COMPILER clang DOC "The clang that compiles the XDP program")
if(NOT libbpf_FOUND OR NOT LARDER_BPF_COMPILER)
  message(NOTICE "Building without XDP, which takes clang and libbpf 1.0 or later")
  return()
endif()

# The kernel's headers need those of the machine's architecture, which clang does not look for when it compiles for BPF.
set(object ${CMAKE_CURRENT_BINARY_DIR}/redirect.bpf.o)
list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
find_path(LARDER_ASM_HEADERS asm/types.h HINTS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_custom_command(OUTPUT ${object}
  COMMAND ${LARDER_BPF_COMPILER} -target bpf -O2 -g -Wall -fdebug-compilation-dir=. ${includes}
          -idirafter ${LARDER_ASM_HEADERS} -c redirect.bpf.c -o ${object}
  DEPENDS redirect.bpf.c shared.h
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(program.cpp PROPERTIES
  OBJECT_DEPENDS ${object} COMPILE_DEFINITIONS LARDER_XDP_OBJECT="${object}")
target_link_libraries(larder_xdp PUBLIC PkgConfig::libbpf)

# Nothing builds this target. It gives the lint a command for the program.
add_library(larder_xdp_lint OBJECT EXCLUDE_FROM_ALL redirect.bpf.c)
