find_package(Catch2 REQUIRED)

add_subdirectory(support)

# add_unit_tests(NAME SOURCES file... USES target...)
#
# One Catch2 program, and one CTest test, for the folder NAME. These tests need no root.
function(add_unit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_tests ${arg_SOURCES})
  target_link_libraries(${name}_tests PRIVATE test_support ${arg_USES})
  # Tests are quick to run and slow to optimize.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests)
  set_tests_properties(${name} PROPERTIES LABELS unit)
endfunction()

add_subdirectory(base)
