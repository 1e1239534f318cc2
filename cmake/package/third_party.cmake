# Run by `cmake --install`: copies the libraries of THIRD-PARTY-NOTICES that `binaries` link into
# `folder`. The C and C++ runtimes and Vulkan's loader stay the machine's, as its drivers need them.
foreach(binary IN LISTS binaries)
  if(EXISTS "${binary}") # Other components need not have been built.
    list(APPEND built "${binary}")
  endif()
endforeach()
set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${built} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_INCLUDE_REGEXES "^lib(fmt|hwy|tbb|yaml-cpp)\\." PRE_EXCLUDE_REGEXES ".")

cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
foreach(library IN LISTS libraries)
  # One file under the name that is asked for, since a wheel cannot hold links.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" library)
  file(INSTALL DESTINATION "${folder}" TYPE FILE RENAME "${name}" FILES "${library}")
  if(CMAKE_INSTALL_DO_STRIP)
    execute_process(COMMAND "${strip}" "$ENV{DESTDIR}${folder}/${name}" COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
