pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

foreach(program hot hot_moved)
  add_executable(${program} hot.c)
  target_compile_options(${program} PRIVATE -g -O1 -fcf-protection=none)
  target_link_options(${program} PRIVATE LINKER:--build-id)
endforeach()
target_compile_options(hot_moved PRIVATE -fdebug-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}=/moved)

add_unit_tests(trace
  SOURCES
    analysis_test.cpp format_test.cpp printer_check.cpp profile_test.cpp reader_test.cpp
    recent_perf_test.cpp recording.cpp script_test.cpp stored_values_test.cpp
  USES arch trace_format PkgConfig::zstd)
target_compile_definitions(trace_tests PRIVATE
  "KTRACE=\"$<TARGET_FILE:ktrace>\"" "HOT_PROGRAM=\"$<TARGET_FILE:hot>\""
  "MOVED_PROGRAM=\"$<TARGET_FILE:hot_moved>\"" "HOT_SOURCE=\"${CMAKE_CURRENT_SOURCE_DIR}/hot.c\""
  "RECORDINGS_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/recordings\"")
add_dependencies(trace_tests ktrace hot hot_moved)
