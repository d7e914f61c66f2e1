find_package(ZLIB REQUIRED)

larder_test(dns_test
  SOURCES encoder_test.cpp query_test.cpp real_data_test.cpp reply_test.cpp stale_test.cpp subnet_test.cpp
          usual_reply_test.cpp
  USES larder_test_support ZLIB::ZLIB)

larder_test(hit_purity_test SOURCES hit_purity_test.cpp USES larder_test_support larder::static)
foreach(function malloc calloc realloc pthread_mutex_lock pthread_mutex_trylock pthread_rwlock_rdlock
                 pthread_rwlock_wrlock pthread_spin_lock __cxa_guard_acquire _Znwm _Znam)
  target_link_options(hit_purity_test PRIVATE -Wl,--wrap=${function})
endforeach()
