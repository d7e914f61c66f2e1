larder_test(bench_test SOURCES bytes_per_entry_test.cpp workload_test.cpp USES larder_simulation)
