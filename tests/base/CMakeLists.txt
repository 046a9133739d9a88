add_unit_tests(base
  SOURCES error_test.cpp file_test.cpp library_test.cpp second_thread_test.cpp text_test.cpp
  USES base)
