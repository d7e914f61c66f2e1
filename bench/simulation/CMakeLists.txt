larder_folder(larder_simulation SOURCES patterns.cpp simulated_cache.cpp simulation.cpp USES larder_server larder_workload)
