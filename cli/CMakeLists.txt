find_package(CLI11 REQUIRED)

add_folder_library(cli
  SOURCES command.cpp completion.cpp console.cpp heap.cpp manual.cpp
  USES base
  PRIVATE CLI11::CLI11)
set_property(SOURCE command.cpp manual.cpp
  PROPERTY COMPILE_DEFINITIONS "PROJECT_VERSION=\"${PROJECT_VERSION}\"")
add_folder_library(cli_targets SOURCES spec_completion.cpp target_options.cpp USES cli probe)
optimize_lightly(cli)
optimize_lightly(cli_targets)

# Under /usr, Debian's zsh looks only in the second.
foreach(folder site-functions vendor-completions)
  install(FILES shells/completion.zsh RENAME _kprobe-tools
    DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()

# add_tool(NAME SOURCES file... USES target...) builds and installs bin/NAME, with its manual and
# its completion.
function(add_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE cli ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  install(TARGETS ${name})
  optimize_lightly(${name})
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "No manual page for ${name}: run '${name} --manual' on the target to get it")
  else()
    add_custom_command(TARGET ${name} POST_BUILD COMMAND ${name} --manual > ${name}.1)
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.1" DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
  install(FILES ../shells/completion.bash RENAME ${name}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endfunction()

add_subdirectory(kprobe)
add_subdirectory(ktrace)
