# liblarder: the C API and the objects of the folders beneath it, as a shared library and as one archive.
include(CMakePackageConfigHelpers)

set(public_headers ${PROJECT_SOURCE_DIR}/client/lib/include)

larder_folder(larder_api
  SOURCES forwarder.cpp handle.cpp miss.cpp requests.cpp resolver.cpp values.cpp
  USES larder_answers)
target_include_directories(larder_api PRIVATE ${public_headers})
target_compile_definitions(larder_api PRIVATE LARDER_VERSION="${PROJECT_VERSION}")

add_library(larder_shared SHARED)
add_library(larder_static STATIC)
foreach(library larder_shared larder_static)
  foreach(part larder_api larder_answers larder_dns larder_cache larder_arena)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${public_headers}>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME larder LINKER_LANGUAGE CXX
                                              ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endforeach()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(larder_shared PROPERTIES EXPORT_NAME larder VERSION ${PROJECT_VERSION} SOVERSION 0
                                               LINK_DEPENDS ${exports})
target_link_options(larder_shared PRIVATE LINKER:--version-script=${exports})
target_link_libraries(larder_shared PRIVATE -pthread)
set_target_properties(larder_static PROPERTIES EXPORT_NAME static)
target_link_libraries(larder_static INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> m -pthread)

add_library(larder::larder ALIAS larder_shared)
add_library(larder::static ALIAS larder_static)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/larder)
install(TARGETS larder_shared larder_static EXPORT larder INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${public_headers}/larder TYPE INCLUDE)
install(FILES larder.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(EXPORT larder NAMESPACE larder:: FILE larderConfig.cmake DESTINATION ${package})
write_basic_package_version_file(larderConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/larderConfigVersion.cmake DESTINATION ${package})
larder_install_template(larder.pc.in ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
