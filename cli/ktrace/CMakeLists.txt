add_tool(ktrace
  SOURCES
    main.cpp
    report.cpp
  USES
    trace_data
)
