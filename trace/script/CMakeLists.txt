add_folder_library(trace_script
  SOURCES
    cpu_state.cpp csv_printer.cpp data_source.cpp dump.cpp duration_text.cpp handlers.cpp
    json_printer.cpp pretty_lines.cpp pretty_printer.cpp record_text.cpp relay.cpp skeleton.cpp
    text_fields.cpp text_printer.cpp write_printer.cpp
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

add_custom_target(plug_ins)

function(add_plug_in language)
  add_library(${language}_plug_in MODULE ${language}/plug_in.cpp)
  target_link_libraries(${language}_plug_in PRIVATE trace_script ${ARGN})
  target_link_options(${language}_plug_in PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${language}_plug_in PROPERTIES PREFIX "" OUTPUT_NAME ${language}
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${home}")
  install(TARGETS ${language}_plug_in DESTINATION ${home})
  add_script_folder(${language}/lib ${language})
  add_dependencies(plug_ins ${language}_plug_in)
endfunction()

add_script_folder(examples examples)

# want_plug_in(LANGUAGE FOUND PACKAGES) settles WITH_LANGUAGE, and says in `wanted` whether to build.
function(want_plug_in language found packages)
  set(WITH_${language} AUTO CACHE STRING "Build this plug-in: ON, OFF, or AUTO if its headers exist")
  set(wanted ${WITH_${language}})
  if(wanted STREQUAL AUTO)
    set(wanted ${found})
    if(NOT found)
      message(STATUS "Building without the ${language} plug-in, which needs ${packages}")
    endif()
  elseif(wanted AND NOT found)
    message(FATAL_ERROR "WITH_${language} needs ${packages}; or give -DWITH_${language}=OFF")
  endif()
  set(wanted ${wanted} PARENT_SCOPE)
endfunction()

# pkg-config gives the distribution's Python, whichever one is first on the PATH.
pkg_check_modules(python QUIET IMPORTED_TARGET python3-embed)
find_path(PYBIND11_INCLUDE_DIR pybind11/embed.h)
find_path(PYTHON_HEADERS Python.h PATHS ${python_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
set(found OFF)
if(python_FOUND AND PYTHON_HEADERS AND PYBIND11_INCLUDE_DIR)
  set(found ON)
endif()
want_plug_in(PYTHON ${found} "python3-dev and pybind11-dev")
if(wanted)
  add_plug_in(python PkgConfig::python)
  target_include_directories(python_plug_in SYSTEM PRIVATE ${PYBIND11_INCLUDE_DIR})
  target_compile_definitions(python_plug_in PRIVATE "PYTHON_PROGRAM=\"${python_PREFIX}/bin/python3\"")
endif()

find_package(PerlLibs QUIET)
set(found OFF)
if(PERL_LIBRARY AND PERL_INCLUDE_PATH)
  set(found ON)
endif()
want_plug_in(PERL ${found} libperl-dev)
if(wanted)
  add_plug_in(perl ${PERL_LIBRARY})
  target_include_directories(perl_plug_in SYSTEM PRIVATE ${PERL_INCLUDE_PATH})
  target_compile_options(perl_plug_in PRIVATE -fwrapv -fno-strict-aliasing)
endif()
