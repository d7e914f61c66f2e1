larder_folder(larder_cli_commands
  SOURCES doctor.cpp dump.cpp get.cpp load.cpp mistaken_names.cpp purge.cpp purge_report.cpp resize.cpp segments.cpp
          server_link.cpp snapshot.cpp stats.cpp top.cpp top_json.cpp top_text.cpp unbound_control.cpp values.cpp
          verify.cpp
  USES larder_cli_formats larder_fleet)
