add_executable(bench_memory memory.cpp)
set_target_properties(bench_memory PROPERTIES OUTPUT_NAME cubedock-bench-memory)
target_link_libraries(bench_memory PRIVATE cubedock::cubedock fmt::fmt)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(bench_memory PRIVATE CUBEDOCK_HAS_CUDA_PEER)
  target_link_libraries(bench_memory PRIVATE CUDA::cudart_static)
endif()
