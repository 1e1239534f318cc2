find_package(hwy 1.0.3 CONFIG QUIET)
find_package(TBB CONFIG QUIET)
if(NOT hwy_FOUND OR NOT TBB_FOUND)
  cubedock_skip_plugin("it needs Highway 1.0.3 or later, and oneTBB")
endif()

cubedock_add_plugin(cubedock_cpu
  arena.cpp cgroup.cpp command_queue.cpp device.cpp graph.cpp launch.cpp library_copy.cpp
  machine_code.cpp memory.cpp module.cpp plugin.cpp stream.cpp transform.cpp workers.cpp
  kernels/routines.cpp matmul/blocked_kernel.cpp matmul/dot.cpp matmul/plan.cpp matmul/tiled.cpp
  matmul/tiled_block.cpp)
target_link_libraries(cubedock_cpu
  PRIVATE fmt::fmt hwy::hwy TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})

# Highway includes it once for each instruction set.
set_source_files_properties(kernels/routines.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Older releases have no target for SSE2, and would fall back to vectors of one lane.
if(hwy_VERSION VERSION_LESS 1.3 AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(kernels/routines.cpp PROPERTIES COMPILE_OPTIONS -mssse3)
endif()

# Optimising the instrumented kernels would take longer than it saves their tests.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=address")
  set_property(SOURCE kernels/routines.cpp APPEND PROPERTY COMPILE_OPTIONS -Og)
endif()

# With AddressSanitizer, GCC 14 can put a local that it takes to be aligned to 64 bytes at an odd
# multiple of 32, where an aligned AVX-512 move faults. Unaligned moves leave every check in place.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=address" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(cubedock_cpu PRIVATE -Wa,-muse-unaligned-vector-move)
endif()

# ThreadSanitizer cannot see how libtbb hands over its tasks, so it must not see oneTBB's inline
# half either. workers.cpp tells it about the fork and the join.
set_source_files_properties(arena.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
