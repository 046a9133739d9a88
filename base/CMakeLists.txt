find_package(ZLIB REQUIRED)

add_folder_library(base
  SOURCES byte_reader.cpp cache.cpp draft.cpp error.cpp file.cpp library.cpp output_file.cpp
    second_thread.cpp suggest.cpp text.cpp
  USES fmt::fmt
  PRIVATE ${CMAKE_DL_LIBS} Threads::Threads ZLIB::ZLIB)
