add_folder_library(tracefs
  SOURCES
    definition.cpp
    editor.cpp
    features.cpp
    notes.cpp
    probed_file.cpp
    tracefs.cpp
  USES schema
  PRIVATE elf)
optimize_lightly(tracefs)

add_subdirectory(probes)
