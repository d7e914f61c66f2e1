larder_folder(larder_cli_terminal
  SOURCES output.cpp screen.cpp table.cpp
  USES larder_cli_text Threads::Threads)
