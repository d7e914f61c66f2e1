include(GNUInstallDirs)

# The Lua plug-ins find each other and the library by relative paths, so they work under any prefix.
set(plugins ${CMAKE_INSTALL_DATADIR}/larder)
file(RELATIVE_PATH LARDER_LIBRARY_FROM_PLUGINS ${CMAKE_INSTALL_FULL_DATADIR}/larder ${CMAKE_INSTALL_FULL_LIBDIR})
get_target_property(soversion larder_shared SOVERSION)
string(APPEND LARDER_LIBRARY_FROM_PLUGINS /liblarder.so.${soversion})
configure_file(binding.lua binding.lua @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/binding.lua DESTINATION ${plugins})
install(DIRECTORY dnsdist knot DESTINATION ${plugins})
