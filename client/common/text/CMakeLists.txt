# The resolver links this folder, so it uses no large library. What needs ldns or libidn2 is in client/cli/text.
larder_folder(larder_text SOURCES cidr.cpp json_escape.cpp mnemonics.cpp USES larder_daemon larder_dns)
