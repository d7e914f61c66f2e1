file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
larder_test(resolver_test SOURCES ${sources} USES larder_resolver_supervisor)
