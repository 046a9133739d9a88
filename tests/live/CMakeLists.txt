add_unit_tests(live SOURCES counting_test.cpp kernel_filter_test.cpp USES live)
