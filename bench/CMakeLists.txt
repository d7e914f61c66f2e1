# The tests use these two folders, so they must not need the benchmark's packages.
add_subdirectory(workload)
add_subdirectory(simulation)

if(LARDER_BENCH)
  add_subdirectory(adapters)
  add_subdirectory(programs)
endif()
