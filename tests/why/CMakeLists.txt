add_unit_tests(why SOURCES guards_test.cpp reasons_test.cpp stepper.cpp USES why)
add_dependencies(why_tests fixtures)
