find_package(fmt REQUIRED)
pkg_check_modules(baselines REQUIRED IMPORTED_TARGET GLOBAL absl_flat_hash_map hiredis lmdb)

larder_folder(larder_adapters
  SOURCES larder.cpp layouts.cpp lmdb.cpp memcached.cpp redis.cpp
  USES larder_answers larder_shared fmt::fmt PkgConfig::baselines)
