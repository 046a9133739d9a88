add_folder_library(test_support SOURCES main.cpp process.cpp scratch.cpp USES base Catch2::Catch2)
target_compile_options(test_support PRIVATE -O0)
