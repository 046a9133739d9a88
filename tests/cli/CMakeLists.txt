add_unit_tests(cli SOURCES help_test.cpp hints_test.cpp limits_test.cpp USES probe)
add_dependencies(cli_tests fixtures kprobe ktrace)
