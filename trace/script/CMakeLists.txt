add_folder_library(trace_script
  SOURCES
    csv_printer.cpp data_source.cpp dump.cpp json_printer.cpp text_fields.cpp text_printer.cpp
  USES trace_model)
