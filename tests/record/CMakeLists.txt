add_unit_tests(record SOURCES checks_test.cpp record_test.cpp USES trace_record)
