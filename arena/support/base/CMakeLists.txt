find_path(LARDER_XXHASH_INCLUDE xxhash.h REQUIRED)

# liblarder uses only the headers that have no source file.
if(LARDER_PROGRAMS)
  larder_folder(larder_base SOURCES atomic_file.cpp file.cpp text_file.cpp)
else()
  larder_folder(larder_base)
endif()
target_include_directories(larder_base SYSTEM INTERFACE ${LARDER_XXHASH_INCLUDE})
