add_folder_library(trace_profile
  SOURCES
    aggregate.cpp annotation.cpp call_tree.cpp collector.cpp diff.cpp flame_graph.cpp profile.cpp
    report.cpp sort_key.cpp table.cpp thread_counts.cpp
  USES trace_model
  PRIVATE dwarf)
