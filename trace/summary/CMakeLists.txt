add_folder_library(trace_summary
  SOURCES
    gaps.cpp
    hist.cpp
    histogram.cpp
    key.cpp
    latency.cpp
  USES trace_script)
