add_folder_library(trace_record
  SOURCES
    archive.cpp capture.cpp counters.cpp event_list.cpp event_set.cpp features.cpp mapped_files.cpp
    perf_event.cpp plan.cpp recorder.cpp recording.cpp rewrite.cpp ring.cpp signals.cpp
    synthesize.cpp system.cpp workload.cpp
  USES trace_data tracefs elf)
set_source_files_properties(features.cpp PROPERTIES
  COMPILE_DEFINITIONS "PROJECT_VERSION=\"${PROJECT_VERSION}\"")
