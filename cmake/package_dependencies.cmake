# Run by cpack. Its own search would make Python and Perl, which only the plug-ins need, mandatory.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(folder "${CPACK_BUILD_FOLDER}/_CPack_Packages/dependencies")
file(WRITE "${folder}/debian/control" "")
file(GLOB plug_ins "${CPACK_BUILD_FOLDER}/lib/kprobe-tools/*.so")
execute_process(
  COMMAND dpkg-shlibdeps -O "${CPACK_BUILD_FOLDER}/bin/kprobe" "${CPACK_BUILD_FOLDER}/bin/ktrace"
          -dRecommends ${plug_ins}
  WORKING_DIRECTORY "${folder}" OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "Depends=([^\n]*)" line "${found}")
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CMAKE_MATCH_1}")
if(found MATCHES "Recommends=([^\n]+)")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${CMAKE_MATCH_1}")
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, bzip2")
