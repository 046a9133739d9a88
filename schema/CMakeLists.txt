add_folder_library(schema
  SOURCES
    formula.cpp
    value.cpp
  USES base)
