larder_test(server_test
  SOURCES host/huge_pages_test.cpp stale_window_test.cpp store/ending_counts_test.cpp store/eviction_test.cpp
          store/learning_test.cpp store/model_test.cpp store/renewal_test.cpp
  USES larder_simulation larder_test_support)
larder_optimize_under_sanitizers(server_test)
