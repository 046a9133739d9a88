pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

add_folder_library(trace_data
  SOURCES
    byte_stream.cpp deferred_stacks.cpp encode.cpp file_header.cpp metadata.cpp ordered_reader.cpp
    reader.cpp record.cpp record_stream.cpp sample.cpp sideband.cpp sorter.cpp writer.cpp
  USES base
  PRIVATE PkgConfig::zstd)
