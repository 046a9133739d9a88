add_unit_tests(tracefs SOURCES tracefs_test.cpp USES tracefs)
