find_package(Catch2 REQUIRED)

set(kernels "${PROJECT_SOURCE_DIR}/scripts/kernels")
execute_process(COMMAND "${kernels}" path OUTPUT_VARIABLE KERNEL_CACHE
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${kernels}" list OUTPUT_VARIABLE KERNEL_SERIES COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9.]+" KERNEL_SERIES "${KERNEL_SERIES}")

# A test is edited more often than its neighbours gain from sharing a batch with it.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)

add_subdirectory(fixtures)
add_subdirectory(support)
add_subdirectory(kernel)
if(CMAKE_CROSSCOMPILING)
  return()  # The other tests run on the machine that builds them.
endif()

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
add_subdirectory(cli)
add_subdirectory(dwarf)
add_subdirectory(live)
add_subdirectory(probe)
add_subdirectory(fuzz)
add_subdirectory(record)
add_subdirectory(trace)
add_subdirectory(tracefs)
add_subdirectory(why)

add_test(NAME install
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install/check" "${PROJECT_BINARY_DIR}"
          "-DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
          "-DCMAKE_COMPILE_WARNING_AS_ERROR=${CMAKE_COMPILE_WARNING_AS_ERROR}")
set_tests_properties(install PROPERTIES LABELS kernel TIMEOUT 1800)
