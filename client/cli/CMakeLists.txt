# Each folder may include only those that are listed before it.
add_subdirectory(text)     # Prints and parses names, types, record data and JSON.
add_subdirectory(terminal) # Writes output, colour and progress.
add_subdirectory(inspect)  # Reads the arena's entries and the host's settings.
add_subdirectory(formats)  # Reads and writes the files of `load` and `dump`.
add_subdirectory(commands) # Runs each command.

larder_program(larder SOURCES main.cpp USES larder_cli_commands)
