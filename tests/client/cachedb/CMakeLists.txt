larder_test(cachedb_test SOURCES open_misses_test.cpp resp_test.cpp unbound_entry_test.cpp USES larder_cachedb)
