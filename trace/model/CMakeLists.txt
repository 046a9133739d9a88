add_folder_library(trace_model
  SOURCES
    address_space.cpp column.cpp condition.cpp event_name.cpp feed.cpp images.cpp machine.cpp selection.cpp
    session.cpp source_lines.cpp stacks.cpp symbols.cpp test.cpp unwinder.cpp column_text.cpp cgroups.cpp
  USES arch elf trace_data trace_format
  PRIVATE dwarf)
compile_alone(unwinder.cpp)
