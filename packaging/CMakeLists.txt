# The target `product` is what a user needs, with no test or benchmark. The library installs itself, in client/lib/api/.

set(programs)
foreach(program larderd larder larder-resolver larder-cachedb)
  if(TARGET ${program})
    list(APPEND programs ${program})
  endif()
endforeach()
add_custom_target(product)
add_dependencies(product ${programs} larder_shared larder_static)
install(TARGETS ${programs})

find_program(LARDER_PYTHON python3 HINTS /usr/bin DOC "A Python; for the tests, one that has pytest and dnspython")
if(LARDER_PYTHON AND NOT CMAKE_CROSSCOMPILING)
  foreach(program IN LISTS programs)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${program})
    add_custom_command(
      OUTPUT ${stem}.1 ${stem}.bash
      COMMAND ${LARDER_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/from_help.py $<TARGET_FILE:${program}> ${stem}
      DEPENDS ${program} from_help.py)
    list(APPEND manuals ${stem}.1)
    install(FILES ${stem}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${stem}.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
  endforeach()
  add_custom_target(manuals ALL DEPENDS ${manuals})
  add_dependencies(product manuals)
else()
  message(STATUS "No man pages or shell completion: making them takes python3, and running the programs")
endif()

install(CODE "file(READ \"${CMAKE_CURRENT_SOURCE_DIR}/systemd/hardening.conf\" hardening)") # The units use @hardening@.
foreach(unit larderd larder-resolver larder-cachedb)
  larder_install_template(systemd/${unit}.service.in lib/systemd/system)
endforeach()
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME larder.conf)
install(FILES systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME larder.conf)

install(FILES prometheus/alerts.yml grafana/dashboard.json DESTINATION ${CMAKE_INSTALL_DATADIR}/larder)
install(DIRECTORY recipes DESTINATION ${CMAKE_INSTALL_DATADIR}/larder USE_SOURCE_PERMISSIONS)
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to these folders by their paths in the source.
install(DIRECTORY ../client/lib/include ../client/lib/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}/client/lib)
install(DIRECTORY grafana prometheus DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)
install(FILES ../client/lib/examples/resolver.c ../client/lib/examples/values.c ../client/lib/examples/workers.c
              ../client/resolver/resolver.toml systemd/larder.default
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
