add_custom_target(fuzzers)

# add_fuzzer(NAME USES target...)
#
# NAME_fuzzer, from NAME_fuzzer.cpp. With -DFUZZ=ON it is a libFuzzer program; otherwise it only
# takes the files that it is given. Either way its test replays the files in cases/NAME.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_USES})
  if(FUZZ)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name}_fuzzer PRIVATE fuzz_replay)
    target_compile_options(${name}_fuzzer PRIVATE -O0)
  endif()
  add_dependencies(fuzzers ${name}_fuzzer)
  file(GLOB cases CONFIGURE_DEPENDS cases/${name}/*)
  add_test(NAME fuzz-${name} COMMAND ${name}_fuzzer ${cases})
  set_tests_properties(fuzz-${name} PROPERTIES LABELS unit)
endfunction()

add_folder_library(fuzz_replay SOURCES replay.cpp USES base)

add_fuzzer(recording USES trace_analysis trace_profile trace_summary)
add_fuzzer(where USES trace_model)
add_fuzzer(counts USES trace_profile)
target_sources(counts_fuzzer PRIVATE ../support/scratch.cpp)
add_fuzzer(spec USES tracefs_probes)
target_link_libraries(spec_fuzzer PRIVATE fixture_paths)
add_fuzzer(saved USES tracefs_probes)
add_fuzzer(scanner USES dwarf)
add_fuzzer(cache USES dwarf)
