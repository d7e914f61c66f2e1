find_path(LARDER_BOOST_INCLUDE boost/interprocess/mapped_region.hpp REQUIRED)

add_subdirectory(support)

larder_folder(larder_arena
  SOURCES arena.cpp background_release.cpp entry.cpp clock.cpp control.cpp cache_dir.cpp format.cpp mapping.cpp
          page_size.cpp ring.cpp sealed_memory.cpp
  USES larder_base Threads::Threads)
target_include_directories(larder_arena SYSTEM PRIVATE ${LARDER_BOOST_INCLUDE})
target_compile_definitions(larder_arena PRIVATE
  LARDER_VERSION_PARTS=${PROJECT_VERSION_MAJOR},${PROJECT_VERSION_MINOR},${PROJECT_VERSION_PATCH})

if(LARDER_PROGRAMS)
  add_subdirectory(scan)
endif()
