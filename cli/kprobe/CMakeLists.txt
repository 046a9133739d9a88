find_package(nlohmann_json REQUIRED)

add_tool(kprobe
  SOURCES
    add.cpp del.cpp doctor.cpp funcs.cpp json.cpp lines.cpp list.cpp load.cpp main.cpp markers.cpp
    name_filter.cpp output.cpp perf_spelling.cpp save.cpp type.cpp vars.cpp
  USES bpf_system cli_targets tracefs_probes nlohmann_json::nlohmann_json)
compile_alone(json.cpp)
