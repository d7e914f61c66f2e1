add_subdirectory(cache)
add_subdirectory(dns)
add_subdirectory(api)
add_subdirectory(plugins)
