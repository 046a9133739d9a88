add_folder_library(fixture_paths SOURCES fixtures.cpp USES base)
add_dependencies(fixture_paths fixtures)
add_folder_library(test_support
  SOURCES kernels.cpp process.cpp scratch.cpp terminal.cpp
  USES fixture_paths Catch2::Catch2)
if(Catch2_VERSION VERSION_LESS 3)
  target_sources(test_support PRIVATE main.cpp)
  compile_alone(main.cpp)
else()
  target_link_libraries(test_support PUBLIC Catch2::Catch2WithMain)
endif()
if(SANITIZE)
  set_source_files_properties(process.cpp PROPERTIES COMPILE_DEFINITIONS SANITIZED)
endif()
target_compile_options(test_support PRIVATE -O0)
list(JOIN KERNEL_SERIES " " series)
set_source_files_properties(kernels.cpp PROPERTIES
  COMPILE_DEFINITIONS "KERNEL_SERIES=\"${series}\";KERNEL_CACHE=\"${KERNEL_CACHE}\"")
set_source_files_properties(fixtures.cpp PROPERTIES
  COMPILE_DEFINITIONS "BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\";SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"")
