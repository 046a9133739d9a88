# Settings that all of the project's own C++ shares.
add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE "${PROJECT_SOURCE_DIR}")
# Designated initializers leave members at their defaults on purpose.
target_compile_options(project_options INTERFACE
  -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  -fvisibility-inlines-hidden -fno-semantic-interposition)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Keeps fmt::format in fmt/core.h, which in older versions compiles much quicker than fmt/format.h.
  target_compile_definitions(project_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
if(SANITIZE)
  target_compile_options(project_options INTERFACE -g1 -fsanitize=${SANITIZE} -fno-sanitize-recover=all)
  target_link_options(project_options INTERFACE -fsanitize=${SANITIZE})
endif()
if(FUZZ)
  target_compile_options(project_options INTERFACE -fsanitize=fuzzer-no-link)
endif()

# optimize_lightly(TARGET)
#
# For code that runs once for a command and not once for a sample, where -O2 only costs build time.
function(optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# compile_alone(FILE...)
#
# Keeps files out of the batches: those with a grammar or a large header-only library, which would
# slow every edit of a neighbour; those whose headers define common words as macros; and those in
# which a class of a header has a member of a file-local type, of which gcc warns in a batch.
function(compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# add_folder_library(NAME SOURCES file... [USES target...] [PRIVATE target...])
#
# The library of one folder. USES names what its headers need, PRIVATE what only its sources do.
function(add_folder_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC project_options ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()
