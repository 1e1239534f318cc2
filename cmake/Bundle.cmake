# Copies a build, with the toolchain's libraries that it needs, into a relocatable folder.
#   cmake -D BUILD=<folder> -D BUNDLE=<folder> -D TOOLCHAIN=<folder> -P Bundle.cmake
cmake_minimum_required(VERSION 3.25)

set(source ${CMAKE_CURRENT_LIST_DIR}/..)
file(GLOB contents ${BUNDLE}/*)
if(contents AND NOT EXISTS ${BUNDLE}/.cubedock-bundle)
  message(FATAL_ERROR "${BUNDLE} holds other files; name a new folder")
endif()
file(REMOVE_RECURSE ${BUNDLE}/bin ${BUNDLE}/lib ${BUNDLE}/tests)
file(WRITE ${BUNDLE}/.cubedock-bundle "")
file(COPY ${BUILD}/bin ${BUILD}/examples ${BUILD}/lib ${source}/benchmarks ${source}/config DESTINATION ${BUNDLE})
file(COPY ${source}/tests/cli DESTINATION ${BUNDLE}/tests FILES_MATCHING PATTERN *.py)

# The vulkan plugin loads this by name, and GPU machines seldom have it.
file(COPY_FILE ${TOOLCHAIN}/lib/libshaderc.so.1 ${BUNDLE}/lib/libshaderc.so.1)

file(GLOB_RECURSE binaries ${BUNDLE}/bin/* ${BUNDLE}/lib/*.so*)
foreach(binary IN LISTS binaries)
  execute_process(COMMAND $ENV{STRIP} --strip-unneeded ${binary} ERROR_QUIET)
  if(binary MATCHES "/cubedock-peers/") # The peers' libraries are too large to carry.
    continue()
  endif()
  execute_process(COMMAND env LD_LIBRARY_PATH=${TOOLCHAIN}/lib ldd ${binary}
                  OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REGEX MATCHALL "=> [^\n]+ \\(" found "${listing}")
  list(TRANSFORM found REPLACE "=> (.+) \\(" "\\1")
  list(APPEND libraries ${found})
endforeach()

list(REMOVE_DUPLICATES libraries)
foreach(library IN LISTS libraries)
  cmake_path(IS_PREFIX TOOLCHAIN ${library} NORMALIZE from_toolchain)
  cmake_path(GET library FILENAME name)
  if(from_toolchain)
    file(COPY_FILE ${library} ${BUNDLE}/lib/${name})
    execute_process(COMMAND $ENV{STRIP} --strip-unneeded ${BUNDLE}/lib/${name})
  endif()
endforeach()
message(STATUS "cubedock: the bundle is in ${BUNDLE}")
