add_unit_tests(dwarf SOURCES index_test.cpp skipping_test.cpp symbols_test.cpp USES dwarf)
add_dependencies(dwarf_tests fixtures)
