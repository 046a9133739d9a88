add_folder_library(tracefs
  SOURCES definition.cpp formula.cpp notes.cpp tracefs.cpp
  USES base)
