pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_executable(hot hot.c)
target_compile_options(hot PRIVATE -g -O1 -fcf-protection=none)
target_link_options(hot PRIVATE LINKER:--build-id)

add_unit_tests(trace
  SOURCES
    analysis_test.cpp format_test.cpp printer_check.cpp profile_test.cpp reader_test.cpp
    recording.cpp script_test.cpp
  USES elf trace_format PkgConfig::zstd)
target_compile_definitions(trace_tests PRIVATE
  "KTRACE=\"$<TARGET_FILE:ktrace>\"" "HOT_PROGRAM=\"$<TARGET_FILE:hot>\"")
add_dependencies(trace_tests ktrace hot)
