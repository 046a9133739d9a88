pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_unit_tests(trace
  SOURCES format_test.cpp printer_check.cpp reader_test.cpp recording.cpp script_test.cpp
  USES trace_format PkgConfig::zstd)
target_compile_definitions(trace_tests PRIVATE "KTRACE=\"$<TARGET_FILE:ktrace>\"")
add_dependencies(trace_tests ktrace)
