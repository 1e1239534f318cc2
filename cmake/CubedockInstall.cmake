# How a binary of this project is installed. CubedockPackage.cmake installs everything else.
include(GNUInstallDirs)

if(CUBEDOCK_PORTABLE)
  find_program(CUBEDOCK_PATCHELF patchelf REQUIRED)
  add_library(cubedock_older_libstdcxx STATIC ${CMAKE_CURRENT_LIST_DIR}/older_libstdcxx.cpp)
  target_link_options(cubedock_older_libstdcxx INTERFACE
    LINKER:--exclude-libs,libcubedock_older_libstdcxx.a)
endif()

# cubedock_install(<target> COMPONENT <name> DESTINATION <folder> [EXPORT <set>])
#
# The installed binary finds the library, and those that ship with it, relative to itself.
function(cubedock_install target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPONENT;DESTINATION" "")
  set(place DESTINATION ${arg_DESTINATION} COMPONENT ${arg_COMPONENT})
  install(TARGETS ${target} ${arg_UNPARSED_ARGUMENTS}
          RUNTIME ${place} LIBRARY ${place} NAMELINK_COMPONENT cubedock_development)

  cmake_path(ABSOLUTE_PATH arg_DESTINATION BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
             OUTPUT_VARIABLE origin)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${origin} OUTPUT_VARIABLE up)
  set(rpath $ORIGIN/${up})
  if(NOT CUBEDOCK_PORTABLE)
    set_target_properties(${target} PROPERTIES
      INSTALL_RPATH ${rpath} INSTALL_RPATH_USE_LINK_PATH ON)
    return()
  endif()

  string(APPEND rpath :${rpath}/cubedock-third-party)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${rpath})
  target_link_libraries(${target} PRIVATE cubedock_older_libstdcxx)
  set_property(GLOBAL APPEND PROPERTY cubedock_installed_binaries $<TARGET_FILE:${target}>)
  # CMake keeps the folders that the compiler itself adds to an rpath.
  install(CODE "
    set(folder [[${arg_DESTINATION}]])
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    set(binary \"\$ENV{DESTDIR}\${folder}/$<TARGET_FILE_NAME:${target}>\")
    file(RPATH_SET FILE \"\${binary}\" NEW_RPATH [[${rpath}]])
    include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/package/third_party.cmake]])
    cubedock_use_private_names([[${CUBEDOCK_PATCHELF}]] \"\${binary}\")"
    COMPONENT ${arg_COMPONENT})
endfunction()
