add_folder_library(trace_analysis
  SOURCES analysis.cpp kmem.cpp locks.cpp needs.cpp sched_views.cpp schedule.cpp timechart.cpp
  USES trace_model tracefs)
