pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)
find_package(pegtl REQUIRED)

add_folder_library(trace_format
  SOURCES
    arguments.cpp buffer.cpp catalog.cpp conversion.cpp declaration.cpp event_format.cpp
    expression.cpp field.cpp field_printer.cpp field_text.cpp json.cpp library_format.cpp sheet.cpp
    probe_format.cpp svg.cpp trial.cpp json_writer.cpp network.cpp
  USES base tracefs
  PRIVATE PkgConfig::traceevent taocpp::pegtl)
compile_alone(expression.cpp)
