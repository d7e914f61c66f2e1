pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)

# The headers in this folder serve all the others. Each folder below may include only those before it.
larder_folder(larder_resolver_base USES larder_daemon larder_answers PkgConfig::libnghttp2)
add_subdirectory(config)
add_subdirectory(local)
add_subdirectory(sources)
add_subdirectory(worker)
add_subdirectory(listeners)
add_subdirectory(supervisor)

larder_program(larder-resolver SOURCES main.cpp USES larder_resolver_supervisor)
