# What the programs share, and liblarder does not need.
add_subdirectory(net)
add_subdirectory(text)
add_subdirectory(purge)
add_subdirectory(report)
add_subdirectory(valkey)
add_subdirectory(fleet)
add_subdirectory(xdp)
