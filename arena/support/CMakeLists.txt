add_subdirectory(base)
if(LARDER_PROGRAMS)
  add_subdirectory(daemon)
endif()
