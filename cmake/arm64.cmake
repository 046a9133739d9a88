# Cross-builds for arm64, against the root that `scripts/kernels fetch arm64` unpacks:
#
#   cmake -B build-arm64 --toolchain cmake/arm64.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../scripts/kernels" path
  OUTPUT_VARIABLE kernel_cache OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_SYSROOT "${kernel_cache}/arm64-root")
if(NOT EXISTS "${CMAKE_SYSROOT}")
  message(FATAL_ERROR "There is no arm64 root yet: run scripts/kernels fetch arm64")
endif()

# Programs are this machine's, and all else is the root's.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(libraries "${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_SYSROOT}")
set(ENV{PKG_CONFIG_LIBDIR} "${libraries}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig")

# CMake would ask this machine's perl where its headers are.
file(GLOB perl_headers "${libraries}/perl/*.*.*/CORE")
set(PERL_INCLUDE_PATH "${perl_headers}" CACHE PATH "The root's Perl headers")
