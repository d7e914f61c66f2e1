larder_test(cli_test SOURCES host_checks_test.cpp hot_names_test.cpp table_test.cpp text_test.cpp
            USES larder_cli_inspect larder_cli_terminal larder_server)
