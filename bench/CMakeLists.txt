# The tests use these two, so they need none of the benchmark's packages.
add_subdirectory(workload)
add_subdirectory(simulation)

if(LARDER_BENCH)
  add_subdirectory(contenders)
  add_subdirectory(programs)
endif()
