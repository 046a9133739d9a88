add_folder_library(tracefs
  SOURCES definition.cpp editor.cpp formula.cpp notes.cpp tracefs.cpp value.cpp
  USES base)
