add_folder_library(live
  SOURCES
    aggregation.cpp
    kernel_filter.cpp
    output_readers.cpp
    pairing.cpp
    rolling_profile.cpp
    stream.cpp
    subjects.cpp
    temporary_group.cpp
  USES probe trace_profile trace_record trace_summary)
