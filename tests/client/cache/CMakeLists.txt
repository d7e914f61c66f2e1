larder_test(cache_test SOURCES handle_test.cpp torn_read_test.cpp USES larder_test_support)
