add_unit_tests(probe
  SOURCES commands_test.cpp gdb_test.cpp machines_test.cpp offline.cpp places_test.cpp spec_test.cpp types_test.cpp values_test.cpp
  USES tracefs_probes)
add_dependencies(probe_tests fixtures kprobe)
set_tests_properties(probe PROPERTIES
  ENVIRONMENT "DEBUGINFOD_URLS=;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache")
