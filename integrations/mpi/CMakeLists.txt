# Headers alone, so they are installed whether or not this machine has MPI.
install(DIRECTORY include/ TYPE INCLUDE COMPONENT cubedock_development)

include(CubedockMpi)
if(TARGET cubedock::mpi)
  target_include_directories(cubedock_mpi INTERFACE include)
else()
  message(STATUS "cubedock: there is no cubedock::mpi in this build, as MPI was not found")
endif()
