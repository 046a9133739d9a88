add_folder_library(tracefs_probes
  SOURCES
    change_lock.cpp
    holders.cpp
    install.cpp
    layout.cpp
    listing.cpp
    lower.cpp
    recipe.cpp
    remove.cpp
    saved.cpp
    temporary_group.cpp
  USES probe tracefs)
optimize_lightly(tracefs_probes)
