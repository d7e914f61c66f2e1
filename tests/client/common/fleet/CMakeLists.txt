larder_test(fleet_test SOURCES purge_set_test.cpp resp_test.cpp slot_map_test.cpp USES larder_fleet)
