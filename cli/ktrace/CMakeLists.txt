add_tool(ktrace
  SOURCES
    build_ids.cpp
    capture_flags.cpp
    inject.cpp
    list.cpp
    main.cpp
    input.cpp
    record.cpp
    report.cpp
    script.cpp
  USES
    trace_data
    trace_script
    trace_record
)
add_dependencies(ktrace python_plug_in perl_plug_in)
