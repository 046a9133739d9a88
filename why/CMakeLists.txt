add_folder_library(why
  SOURCES
    code.cpp
    explain.cpp
    follower.cpp
    functions.cpp
    guards.cpp
    inquiry.cpp
    lines.cpp
    probes.cpp
    report.cpp
    route.cpp
    shared_exit.cpp
    state.cpp
    statements.cpp
    verdict.cpp
  USES live)
optimize_lightly(why)
