larder_folder(larder_cli_commands
  SOURCES doctor.cpp dump.cpp get.cpp load.cpp purge.cpp resize.cpp segments.cpp server_link.cpp snapshot.cpp
          stats.cpp top.cpp values.cpp verify.cpp
  USES larder_cli_formats larder_fleet)
