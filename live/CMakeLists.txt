add_folder_library(live
  SOURCES
    aggregation.cpp
    bpf_engine.cpp
    bpf_job.cpp
    counting.cpp
    engine.cpp
    kernel_filter.cpp
    output_readers.cpp
    own_calls.cpp
    pairing.cpp
    perf_engine.cpp
    probe_parts.cpp
    rolling_profile.cpp
    stream.cpp
    subjects.cpp
    timing.cpp
  USES bpf_engine tracefs_probes trace_profile trace_record trace_summary)
