pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET ncursesw)

add_folder_library(trace_tui
  SOURCES browser.cpp outline.cpp screen.cpp
  USES trace_profile
  PRIVATE PkgConfig::ncurses)
compile_alone(screen.cpp)
optimize_lightly(trace_tui)
