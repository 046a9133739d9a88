pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)
add_folder_library(dwarf
  SOURCES
    btf.cpp debug_info.cpp die.cpp die_type.cpp forms.cpp index.cpp lines.cpp location.cpp
    name_cache.cpp name_sieve.cpp scanner.cpp scopes.cpp source.cpp type.cpp units.cpp walked_names.cpp
  USES elf PkgConfig::libdw
  PRIVATE PkgConfig::libbpf)
