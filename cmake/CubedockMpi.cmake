# Defines cubedock::mpi where MPI is found.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND NOT TARGET cubedock::mpi)
  add_library(cubedock_mpi INTERFACE)
  add_library(cubedock::mpi ALIAS cubedock_mpi)
  target_link_libraries(cubedock_mpi INTERFACE cubedock::cubedock MPI::MPI_CXX)
endif()
