add_unit_tests(record SOURCES record_test.cpp USES trace_record)
