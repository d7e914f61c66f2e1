larder_test(server_test SOURCES eviction_test.cpp model_test.cpp USES larder_test_support)
