# `cpack -G DEB` in the build folder makes the Debian package.
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The kprobe-tools developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "typed probes for debugging a live Linux kernel")
set(CPACK_PACKAGE_DESCRIPTION
  "kprobe puts probes on lines and variables of the kernel, its modules and programs.
ktrace records them, and prints, scripts and analyses its own recordings and perf's.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# dpkg-shlibdeps cannot see what is loaded on demand.
string(REGEX MATCH "^[0-9]+" capstone_major "${capstone_VERSION}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcapstone${capstone_major}, libkmod2")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1)
set(CPACK_BUILD_FOLDER "${PROJECT_BINARY_DIR}")
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/package_dependencies.cmake")
include(CPack)
