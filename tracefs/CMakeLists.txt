add_folder_library(tracefs
  SOURCES
    definition.cpp
    editor.cpp
    notes.cpp
    tracefs.cpp
  USES schema)
optimize_lightly(tracefs)

add_subdirectory(probes)
