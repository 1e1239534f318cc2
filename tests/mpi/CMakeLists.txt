# These stay out of bin, or every bundle would carry MPI's libraries.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

cubedock_add_test_program(mpi sharded_test.cpp)
target_link_libraries(test_mpi PRIVATE cubedock::mpi)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/mpi examples)

# On this host alone, through shared memory, with fewer cores than ranks and perhaps as root.
set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none
           --mca pml ob1 --mca btl self,sm --mca plm_ssh_agent false
           --mca mpi_yield_when_idle 1)

# cubedock_add_mpi_test(<name> <ranks> <backends> <command>...)
function(cubedock_add_mpi_test name ranks backends)
  add_test(NAME mpi.${name} COMMAND ${mpirun} -n ${ranks} ${ARGN})
  set_tests_properties(mpi.${name} PROPERTIES
    ENVIRONMENT CUBEDOCK_TEST_DEVICES=${backends} TIMEOUT 300)
endfunction()

cubedock_add_mpi_test(two_ranks 2 cpu $<TARGET_FILE:test_mpi>)
cubedock_add_mpi_test(three_ranks 3 cpu $<TARGET_FILE:test_mpi>)
# MPI takes the cpu backend's pointers, while Vulkan's data is staged. These cases need few shaders.
if(TARGET cubedock_vulkan)
  cubedock_add_mpi_test(staging 3 cpu,vulkan $<TARGET_FILE:test_mpi> [staging])
endif()

cubedock_add_mpi_test(example 3 cpu $<TARGET_FILE:sharded_layers> cpu)
set_tests_properties(mpi.example PROPERTIES
  PASS_REGULAR_EXPRESSION "^(cpu:0, direct: y = 8009\n)+$")

add_executable(compatibility_mpi ../compatibility/0.1/mpi_program.cpp)
target_link_libraries(compatibility_mpi PRIVATE cubedock::mpi)
target_compile_options(compatibility_mpi PRIVATE -O0 -U_FORTIFY_SOURCE)
cubedock_add_mpi_test(compatibility 2 cpu $<TARGET_FILE:compatibility_mpi>)

add_test(NAME mpi.failure COMMAND sh -c "\"$@\"; echo status $?" sh
         ${mpirun} -n 3 $<TARGET_FILE:test_mpi> --fail-on-rank-1)
set_tests_properties(mpi.failure PROPERTIES
  PASS_REGULAR_EXPRESSION "rank 1 ends the job: no weights.*status 1\n" TIMEOUT 60)
