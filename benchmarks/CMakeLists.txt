add_executable(bench_memory memory.cpp)
set_target_properties(bench_memory PROPERTIES OUTPUT_NAME cubedock-bench-memory)
target_link_libraries(bench_memory PRIVATE cubedock::cubedock fmt::fmt)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  target_compile_definitions(bench_memory PRIVATE CUBEDOCK_HAS_CUDA_PEER)
  target_link_libraries(bench_memory PRIVATE CUDA::cudart_static)
endif()

if(TARGET cubedock_cuda AND TARGET CUDA::cuda_driver)
  add_executable(bench_launch launch.cpp)
  set_target_properties(bench_launch PROPERTIES OUTPUT_NAME cubedock-bench-launch)
  target_include_directories(bench_launch PRIVATE ../tools)
  target_link_libraries(bench_launch PRIVATE cubedock::cubedock fmt::fmt CUDA::cuda_driver)
endif()

add_subdirectory(lang)
add_subdirectory(cost_model)
