add_folder_library(test_support
  SOURCES fixtures.cpp kernels.cpp main.cpp process.cpp scratch.cpp terminal.cpp
  USES base Catch2::Catch2)
target_compile_options(test_support PRIVATE -O0)
list(JOIN KERNEL_SERIES " " series)
set_source_files_properties(kernels.cpp PROPERTIES
  COMPILE_DEFINITIONS "KERNEL_SERIES=\"${series}\";KERNEL_CACHE=\"${KERNEL_CACHE}\"")
set_source_files_properties(fixtures.cpp PROPERTIES
  COMPILE_DEFINITIONS "BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\";SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"")
