larder_test(text_test SOURCES text_file_test.cpp values_test.cpp USES larder_text)
