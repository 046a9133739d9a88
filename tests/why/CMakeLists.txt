add_unit_tests(why
  SOURCES guards_test.cpp ranking_test.cpp reasons_test.cpp stepper.cpp survey_test.cpp tree_test.cpp
  USES graph)
add_dependencies(why_tests fixtures)
