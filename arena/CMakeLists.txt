find_path(LARDER_BOOST_INCLUDE boost/interprocess/mapped_region.hpp REQUIRED)
find_path(LARDER_XXHASH_INCLUDE xxhash.h REQUIRED)

larder_folder(larder_arena
  SOURCES arena.cpp atomic_file.cpp background_release.cpp blob.cpp clock.cpp control.cpp directory.cpp
          format.cpp mapping.cpp page_size.cpp random.cpp ring.cpp snapshot.cpp usage.cpp verify.cpp walk.cpp
  USES Threads::Threads)
target_include_directories(larder_arena SYSTEM PUBLIC ${LARDER_XXHASH_INCLUDE} PRIVATE ${LARDER_BOOST_INCLUDE})

if(LARDER_PROGRAMS)
  add_subdirectory(program)
endif()
