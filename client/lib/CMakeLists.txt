# liblarder, and nothing else.
add_subdirectory(cache)
add_subdirectory(dns)
add_subdirectory(answers)
add_subdirectory(api)
