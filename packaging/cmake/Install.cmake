include(GNUInstallDirs)

# Installs NAME.in as NAME, with @bindir@, @libdir@, @includedir@ and @version@ filled in. That waits until the
# installation, because `cmake --install --prefix` may choose the prefix then.
function(larder_install_template template destination)
  cmake_path(ABSOLUTE_PATH template)
  cmake_path(GET template STEM LAST_ONLY name)
  string(CONFIGURE [[
    set(version "@PROJECT_VERSION@")
    set(bindir "@CMAKE_INSTALL_BINDIR@")
    set(libdir "@CMAKE_INSTALL_LIBDIR@")
    set(includedir "@CMAKE_INSTALL_INCLUDEDIR@")
    set(output "@destination@/@name@")
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    foreach(path bindir libdir includedir output)
      cmake_path(ABSOLUTE_PATH ${path} BASE_DIRECTORY "${prefix}")
    endforeach()
    message(STATUS "Installing: $ENV{DESTDIR}${output}")
    configure_file("@template@" "$ENV{DESTDIR}${output}" @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${output}")
  ]] code @ONLY)
  install(CODE "${code}")
endfunction()
