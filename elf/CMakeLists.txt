pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
find_package(ZLIB REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR libiberty/demangle.h REQUIRED)

add_folder_library(elf
  SOURCES
    build_id_cache.cpp debuginfod.cpp demangle.cpp file.cpp kallsyms.cpp locate.cpp notes.cpp
    symbol_reader.cpp symbols.cpp
  USES base
  PRIVATE PkgConfig::libdw ZLIB::ZLIB ${IBERTY_LIBRARY})
target_include_directories(elf SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
compile_alone(demangle.cpp)
