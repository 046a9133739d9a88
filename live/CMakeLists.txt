add_folder_library(live
  SOURCES
    kernel_filter.cpp
    output_readers.cpp
    pairing.cpp
    stream.cpp
    subjects.cpp
    temporary_group.cpp
  USES probe trace_record trace_summary)
