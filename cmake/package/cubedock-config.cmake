# find_package(cubedock) gives cubedock::cubedock, cubedock::sdk and cubedock_add_plugin().
include(${CMAKE_CURRENT_LIST_DIR}/cubedock-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CubedockPlugin.cmake)

# COMPONENTS mpi adds cubedock::mpi.
foreach(component IN LISTS cubedock_FIND_COMPONENTS)
  set(cubedock_NOT_FOUND_MESSAGE "there is no component '${component}'; the only one is mpi")
  if(component STREQUAL "mpi")
    include(${CMAKE_CURRENT_LIST_DIR}/CubedockMpi.cmake)
    set(cubedock_mpi_FOUND "${MPI_CXX_FOUND}")
    set(cubedock_NOT_FOUND_MESSAGE "its mpi component needs an MPI, such as libopenmpi-dev")
  endif()
  if(cubedock_FIND_REQUIRED_${component} AND NOT cubedock_${component}_FOUND)
    set(cubedock_FOUND FALSE)
    return()
  endif()
endforeach()
