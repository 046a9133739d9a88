add_unit_tests(live
  SOURCES counting_test.cpp kernel_filter_test.cpp pairing_test.cpp samples.cpp summary_test.cpp
  USES live)
