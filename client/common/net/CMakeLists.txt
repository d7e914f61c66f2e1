find_package(OpenSSL REQUIRED)
pkg_check_modules(libevent_openssl REQUIRED IMPORTED_TARGET GLOBAL libevent_openssl)

larder_folder(larder_net
  SOURCES endpoint.cpp stream.cpp tls_server.cpp
  USES larder_daemon larder_dns OpenSSL::SSL PkgConfig::libevent_openssl)
