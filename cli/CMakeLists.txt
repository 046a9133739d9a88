find_package(CLI11 REQUIRED)

add_folder_library(cli SOURCES command.cpp console.cpp USES base PRIVATE CLI11::CLI11)
set_source_files_properties(command.cpp PROPERTIES
  COMPILE_DEFINITIONS "PROJECT_VERSION=\"${PROJECT_VERSION}\"")
add_folder_library(cli_targets SOURCES target_options.cpp USES cli probe)

# add_tool(NAME SOURCES file... USES target...) builds and installs bin/NAME.
function(add_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE cli ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  install(TARGETS ${name})
endfunction()

add_subdirectory(kprobe)
add_subdirectory(ktrace)
