find_package(pegtl REQUIRED)
pkg_check_modules(libkmod REQUIRED libkmod)

add_folder_library(probe
  SOURCES
    abi.cpp barriers.cpp change_lock.cpp checkup.cpp completion.cpp distribution.cpp
    evaluate.cpp exact_sites.cpp expr.cpp find_files.cpp frame.cpp
    functions.cpp globals.cpp holders.cpp install.cpp layout.cpp line_sites.cpp listing.cpp
    liveness.cpp location.cpp lower.cpp markers.cpp naming.cpp object.cpp queries.cpp recipe.cpp
    remove.cpp resolve.cpp saved.cpp site.cpp site_values.cpp source.cpp source_lines.cpp spec.cpp
    target.cpp targets.cpp types.cpp variables.cpp
  USES dwarf tracefs
  PRIVATE taocpp::pegtl)
target_include_directories(probe SYSTEM PRIVATE ${libkmod_INCLUDE_DIRS})
