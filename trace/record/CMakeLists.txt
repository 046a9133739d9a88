pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)

add_folder_library(trace_record
  SOURCES
    archive.cpp bpf_programs.cpp capture.cpp checks.cpp counters.cpp cpu_watch.cpp event_list.cpp
    event_set.cpp features.cpp kernel_log.cpp mapped_files.cpp perf_event.cpp perf_samples.cpp
    plan.cpp probe_misses.cpp recorder.cpp recording.cpp rewrite.cpp ring.cpp ring_tally.cpp
    signals.cpp synthesize.cpp system.cpp task_watch.cpp uprobe_guard.cpp workload.cpp
  USES trace_data tracefs arch elf
  PRIVATE PkgConfig::libbpf)
set_source_files_properties(features.cpp PROPERTIES
  COMPILE_DEFINITIONS "PROJECT_VERSION=\"${PROJECT_VERSION}\"")
