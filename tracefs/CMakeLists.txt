add_folder_library(tracefs
  SOURCES definition.cpp formula.cpp notes.cpp tracefs.cpp value.cpp
  USES base)
