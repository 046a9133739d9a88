pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)

# What `kprobe doctor` needs too.
add_folder_library(bpf_system
  SOURCES assembler.cpp features.cpp objects.cpp
  USES arch
  PRIVATE PkgConfig::libbpf)
optimize_lightly(bpf_system)

add_folder_library(bpf_engine
  SOURCES
    attachments.cpp
    columns.cpp
    facts.cpp
    filter.cpp
    frame.cpp
    hook.cpp
    job.cpp
    kernel.cpp
    key_layout.cpp
    keys.cpp
    memory.cpp
    outputs.cpp
    packets.cpp
    paths.cpp
    pattern.cpp
    payload.cpp
    place.cpp
    program.cpp
    rings.cpp
    scope.cpp
    snapshot.cpp
    summaries.cpp
    tallies.cpp
    tasks.cpp
    watchpoint.cpp
    wide.cpp
    words.cpp
  USES bpf_system tracefs_probes trace_record trace_summary
  PRIVATE PkgConfig::libbpf)
optimize_lightly(bpf_engine)
