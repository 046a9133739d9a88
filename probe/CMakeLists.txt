find_package(pegtl REQUIRED)
pkg_check_modules(libkmod REQUIRED libkmod)

add_folder_library(probe
  SOURCES
    naming.cpp
    pairs.cpp
    query/checkup.cpp
    query/completion.cpp
    query/queries.cpp
    resolve.cpp
    site/exact_sites.cpp
    site/exits.cpp
    site/functions.cpp
    site/go_restarts.cpp
    site/line_sites.cpp
    site/markers.cpp
    site/site.cpp
    site/source_lines.cpp
    site/system_calls.cpp
    site/tracepoints.cpp
    snapshot.cpp
    spec/spec.cpp
    target/barriers.cpp
    target/distribution.cpp
    target/find_files.cpp
    target/source.cpp
    target/target.cpp
    target/targets.cpp
    target/types.cpp
    value/abi.cpp
    value/arithmetic.cpp
    value/at_exit.cpp
    value/blocks.cpp
    value/decoding.cpp
    value/evaluate.cpp
    value/event_flags.cpp
    value/expr.cpp
    value/flag_tables.cpp
    value/flags.cpp
    value/formats.cpp
    value/frame.cpp
    value/globals.cpp
    value/liveness.cpp
    value/location.cpp
    value/members.cpp
    value/object.cpp
    value/output.cpp
    value/per_cpu.cpp
    value/records.cpp
    value/site_values.cpp
    value/variables.cpp
    watchpoint.cpp
  USES arch dwarf tracefs
  PRIVATE taocpp::pegtl)
target_include_directories(probe SYSTEM PRIVATE ${libkmod_INCLUDE_DIRS})
compile_alone(spec/spec.cpp)
optimize_lightly(probe)
