add_folder_library(graph
  SOURCES
    printer.cpp
    reach.cpp
    recorder.cpp
    signature.cpp
    tracer.cpp
    tree.cpp
  USES why)
optimize_lightly(graph)
