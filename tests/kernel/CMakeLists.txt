# The kernel suite: one Catch2 program that runs inside the guest, once on each kernel.
add_executable(kernel_tests
  ../trace/printer_check.cpp
  cookbook_test.cpp
  corners_test.cpp
  engine_test.cpp
  formats_test.cpp
  graph_test.cpp
  guest_test.cpp
  harness.cpp
  hist_test.cpp
  hostile_test.cpp
  kernel_values_test.cpp
  names_test.cpp
  live.cpp
  meaning_test.cpp
  memory_test.cpp
  pretty_test.cpp
  probe_life_test.cpp
  probe_values_test.cpp
  profile_test.cpp
  random_conditions.cpp
  record_files_test.cpp
  record_test.cpp
  recorded.cpp
  silence_test.cpp
  soak_test.cpp
  stream_end_test.cpp
  symptom_test.cpp
  watch_test.cpp
  why_test.cpp
)
target_link_libraries(kernel_tests PRIVATE test_support bpf_engine)
target_compile_options(kernel_tests PRIVATE -O0)
add_dependencies(kernel_tests kprobe ktrace)
set(workloads_folder "${CMAKE_CURRENT_BINARY_DIR}/workloads")
set_source_files_properties(harness.cpp PROPERTIES COMPILE_DEFINITIONS
  "TOOLS_FOLDER=\"${PROJECT_BINARY_DIR}/bin\";WORKLOADS_FOLDER=\"${workloads_folder}\"")

# add_workload(NAME) builds workloads/NAME.c or .cpp. It is static, so that it starts quickly under
# emulation and no dynamic loader makes calls of its own. Cases count on how it is optimised.
function(add_workload name)
  file(GLOB source workloads/${name}.c workloads/${name}.cpp)
  add_executable(${name}_workload ${source})
  target_compile_options(${name}_workload PRIVATE -Wall -Wextra -O3 -g -fno-omit-frame-pointer)
  target_link_libraries(${name}_workload PRIVATE Threads::Threads -static)
  set_target_properties(${name}_workload PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${workloads_folder}")
  add_dependencies(kernel_tests ${name}_workload)
endfunction()

add_workload(app)
add_workload(chosen)
add_workload(corners)
add_workload(dealer)
add_workload(fail)
add_workload(known)
add_workload(nested)
add_workload(seek)
add_workload(sleepers)
add_workload(symptom)
add_workload(thrower)
add_workload(troubles)
add_workload(unseen)

# add_guest_test(NAME KERNEL [CONFIGURATIONS name...] ARGUMENTS word...)
function(add_guest_test name kernel)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "CONFIGURATIONS;ARGUMENTS")
  add_test(NAME ${name} CONFIGURATIONS ${arg_CONFIGURATIONS}
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/guest" --kernel ${kernel} --timeout 3300
            $<TARGET_FILE:kernel_tests> --min-duration 10 ${arg_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES LABELS kernel TIMEOUT 3600)
endfunction()

if(CMAKE_CROSSCOMPILING)
  add_guest_test(kernel-arm64 arm64)
  return()
endif()
# By default each case runs on one of Debian 12's own kernels. Those of these files go to 6.12, which
# has more ways to attach BPF programs. `why` works differently there, so its symptoms go to both.
set(on_newer corners engine graph hist kernel_values meaning memory pretty watch)
list(TRANSFORM on_newer REPLACE "(.+)" "~[#\\1_test]" OUTPUT_VARIABLE older_share)
list(TRANSFORM on_newer REPLACE "(.+)" "[#\\1_test]~[.]" OUTPUT_VARIABLE newer_share)
list(JOIN older_share "" older_share)
list(JOIN newer_share "," newer_share)
add_guest_test(share-6.1 6.1 CONFIGURATIONS own-kernels cross-section
  ARGUMENTS --filenames-as-tags "${older_share}~[.]")
add_guest_test(share-6.12 6.12 CONFIGURATIONS own-kernels cross-section
  ARGUMENTS --filenames-as-tags "${newer_share},[#symptom_test]~[.]")
foreach(kernel 5.10 ${KERNEL_SERIES} newest)
  add_guest_test(kernel-${kernel} ${kernel} CONFIGURATIONS all-kernels)
endforeach()
foreach(kernel 5.10 newest)
  add_guest_test(cross-section-${kernel} ${kernel} CONFIGURATIONS cross-section
    ARGUMENTS --warn NoTests --input-file "${CMAKE_CURRENT_SOURCE_DIR}/cross-section.txt")
endforeach()
