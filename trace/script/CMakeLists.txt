add_folder_library(trace_script
  SOURCES
    cpu_state.cpp csv_printer.cpp data_source.cpp dump.cpp handlers.cpp json_printer.cpp
    record_text.cpp skeleton.cpp text_fields.cpp text_printer.cpp trace_events.cpp
  USES trace_model
  PRIVATE ${CMAKE_DL_LIBS})

# ktrace finds these beside its own folder, in the build tree as when installed.
set(home lib/kprobe-tools)

function(add_script_folder source name)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/${source}" ${source}/*.p[ylm])
  foreach(file IN LISTS files)
    configure_file(${source}/${file} "${PROJECT_BINARY_DIR}/${home}/${name}/${file}" COPYONLY)
  endforeach()
  install(DIRECTORY ${source}/ DESTINATION ${home}/${name} PATTERN __pycache__ EXCLUDE)
endfunction()

function(add_plug_in language)
  add_library(${language}_plug_in MODULE ${language}/plug_in.cpp)
  target_link_libraries(${language}_plug_in PRIVATE trace_script ${ARGN})
  target_link_options(${language}_plug_in PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${language}_plug_in PROPERTIES PREFIX "" OUTPUT_NAME ${language}
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${home}")
  install(TARGETS ${language}_plug_in DESTINATION ${home})
  add_script_folder(${language}/lib ${language})
endfunction()

add_script_folder(examples examples)

# pkg-config gives the distribution's Python, whichever one is first on the PATH.
pkg_check_modules(python REQUIRED IMPORTED_TARGET python3-embed)
find_path(PYBIND11_INCLUDE_DIR pybind11/embed.h REQUIRED)
add_plug_in(python PkgConfig::python)
target_include_directories(python_plug_in SYSTEM PRIVATE ${PYBIND11_INCLUDE_DIR})
target_compile_definitions(python_plug_in PRIVATE "PYTHON_PROGRAM=\"${python_PREFIX}/bin/python3\"")

find_package(PerlLibs REQUIRED)
add_plug_in(perl ${PERL_LIBRARY})
target_include_directories(perl_plug_in SYSTEM PRIVATE ${PERL_INCLUDE_PATH})
target_compile_options(perl_plug_in PRIVATE -fwrapv -fno-strict-aliasing)
