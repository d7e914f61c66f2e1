larder_test(xdp_test SOURCES rings_test.cpp USES larder_xdp)
