# Run by `cmake --install`, for the libraries of THIRD-PARTY-NOTICES that ship with a portable build.
# The C and C++ runtimes and Vulkan's loader stay the machine's, as its drivers need them.
#
# A process holds one library of each name, so under its usual name ours would take the place of the
# program's own, or the other way round. libtbb.so.12 therefore ships as libtbb-cubedock.so.12.
set(cubedock_shipped "^(lib(fmt|hwy|tbb|yaml-cpp))\\.(.+)")
set(cubedock_private_name "\\1-cubedock.\\3")

# Makes an installed binary ask for the private names.
function(cubedock_use_private_names patchelf binary)
  execute_process(COMMAND "${patchelf}" --print-needed "${binary}"
                  OUTPUT_VARIABLE needed COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" needed "${needed}")
  list(FILTER needed INCLUDE REGEX "${cubedock_shipped}")
  foreach(name IN LISTS needed)
    string(REGEX REPLACE "${cubedock_shipped}" "${cubedock_private_name}" private "${name}")
    execute_process(COMMAND "${patchelf}" --replace-needed ${name} ${private} "${binary}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()

# Copies those that `binaries` link into `folder`.
function(cubedock_ship_libraries patchelf strip folder binaries)
  foreach(binary IN LISTS binaries)
    if(EXISTS "${binary}") # Other components need not have been built.
      list(APPEND built "${binary}")
    endif()
  endforeach()
  set(CMAKE_GET_RUNTIME_DEPENDENCIES_PLATFORM linux+elf)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${built} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_INCLUDE_REGEXES "${cubedock_shipped}" PRE_EXCLUDE_REGEXES ".")

  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  foreach(library IN LISTS libraries)
    # One file under the name that is asked for, since a wheel cannot hold links.
    cmake_path(GET library FILENAME name)
    string(REGEX REPLACE "${cubedock_shipped}" "${cubedock_private_name}" name "${name}")
    file(REAL_PATH "${library}" library)
    file(INSTALL DESTINATION "${folder}" TYPE FILE RENAME "${name}" FILES "${library}")
    set(copy "$ENV{DESTDIR}${folder}/${name}")
    if(CMAKE_INSTALL_DO_STRIP)
      execute_process(COMMAND "${strip}" "${copy}" COMMAND_ERROR_IS_FATAL ANY)
    endif()
    execute_process(COMMAND "${patchelf}" --set-soname ${name} "${copy}" COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
