set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock)
add_compile_definitions(CUBEDOCK_VERSION="${PROJECT_VERSION}")
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# Leaves a plugin's CMakeLists.txt where its toolkit is missing.
macro(cubedock_skip_plugin reason)
  if(CUBEDOCK_REQUIRE_PLUGINS)
    message(FATAL_ERROR "cubedock: cannot build the ${plugin} plugin: ${reason}")
  endif()
  message(STATUS "cubedock: not building the ${plugin} plugin: ${reason}")
  return()
endmacro()

add_custom_target(cubedock_plugins)
foreach(plugin IN LISTS CUBEDOCK_PLUGINS)
  add_subdirectory(${plugin})
  if(TARGET cubedock_${plugin})
    message(STATUS "cubedock: building the ${plugin} plugin")
    add_dependencies(cubedock_plugins cubedock_${plugin})
    cubedock_install(cubedock_${plugin}
                     COMPONENT cubedock_plugins DESTINATION ${CMAKE_INSTALL_LIBDIR}/cubedock)
  endif()
endforeach()

# In another project's build, whatever links the library gets the plugins too.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(cubedock cubedock_plugins)
endif()
