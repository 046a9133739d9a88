add_folder_library(trace_summary
  SOURCES
    gaps.cpp
    hist.cpp
    hist_printer.cpp
    histogram.cpp
    key.cpp
    latency.cpp
    latency_printer.cpp
    saved_event.cpp
    spans.cpp
    trace_events.cpp
  USES trace_script)
