add_folder_library(live
  SOURCES
    gaps.cpp hist.cpp histogram.cpp kernel_filter.cpp key.cpp latency.cpp output_readers.cpp
    pairing.cpp stream.cpp subjects.cpp temporary_group.cpp
    why/code.cpp why/explain.cpp why/follower.cpp why/functions.cpp why/lines.cpp why/report.cpp
    why/guards.cpp why/route.cpp why/shared_exit.cpp why/state.cpp why/statements.cpp
    why/verdict.cpp
  USES probe trace_record trace_script)
