# The test build: the same sources on an NVIDIA card, with each matrix instruction emulated.
find_package(CUDAToolkit 13 REQUIRED)
include(../cuda/Fatbin.cmake)
set(CUBEDOCK_HIP_NVIDIA_ARCHITECTURES 90-real CACHE STRING "The card for the hip test build")

function(cubedock_add_hip_platform target)
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_NVIDIA__)
  target_link_libraries(${target} PRIVATE CUDA::cudart_static CUDA::cuda_driver)
  # HIP's headers include the profiler's, which a toolkit need not have.
  file(CONFIGURE OUTPUT profiler/cuda_profiler_api.h CONTENT
       "#define cudaProfilerStart() cudaSuccess\n#define cudaProfilerStop() cudaSuccess\n")
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/profiler)
  set(settings ARCHITECTURES ${CUBEDOCK_HIP_NVIDIA_ARCHITECTURES} OPTIONS -D__HIP_PLATFORM_NVIDIA__)
  foreach(image IN LISTS cubedock_common_images)
    cubedock_add_fatbin(${target} ${image} ../common/kernels/${image}.cu ${settings})
  endforeach()
  foreach(image IN ITEMS mfma wmma_gfx11 wmma_gfx12)
    cubedock_add_fatbin(${target} ${image} kernels/matrix.cu ${settings} -DCUBEDOCK_EMULATE_${image})
  endforeach()
endfunction()
