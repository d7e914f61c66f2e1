pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET GLOBAL hiredis)

larder_folder(larder_valkey
  SOURCES config.cpp cluster.cpp node.cpp resp.cpp blocking_client.cpp slot_map.cpp
  USES larder_net PkgConfig::hiredis)
