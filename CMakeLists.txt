cmake_minimum_required(VERSION 3.25)
project(kprobe-tools VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(BUILD_TESTING "Build the tests" ON)
set(SANITIZE "" CACHE STRING "What to give -fsanitize, such as address,undefined")
option(FUZZ "Link the fuzzers with libFuzzer; needs clang" OFF)
include(GNUInstallDirs)

# Most of a file's time goes into headers and templates that its neighbours compile too, so the
# files of a library are compiled a few at a time. Larger batches would make small edits slow.
option(CMAKE_UNITY_BUILD "Compile several source files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "How many")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
include(cmake/libraries.cmake)

add_subdirectory(base)
add_subdirectory(elf)
add_subdirectory(schema)
add_subdirectory(tracefs)
add_subdirectory(dwarf)
add_subdirectory(probe)
add_subdirectory(trace)
add_subdirectory(live)
add_subdirectory(why)
add_subdirectory(cli)
include(cmake/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
