larder_program(larder-bench
  SOURCES chase.cpp driver.cpp heap.cpp load.cpp lookups.cpp main.cpp responder.cpp servers.cpp simulate.cpp waits.cpp
          xdp.cpp
  USES larder_adapters larder_daemon larder_simulation larder_xdp PkgConfig::libbpf)
target_include_directories(larder-bench PRIVATE ${PROJECT_SOURCE_DIR})
