# The test build: the same sources on an NVIDIA card, with each matrix instruction emulated. It is
# built only when named, into a folder that is searched only when named.
find_package(CUDAToolkit 13 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cuda_driver)
  return()
endif()
include(../cuda/Fatbin.cmake)
set(CUBEDOCK_HIP_NVIDIA_ARCHITECTURES 90-real CACHE STRING "The card for the hip test build")

set(target cubedock_hip_on_nvidia)
cubedock_add_hip_plugin(${target} NVIDIA nvidia_modules.cpp)
set_target_properties(${target} PROPERTIES
  EXCLUDE_FROM_ALL ON
  EXPORT_COMPILE_COMMANDS OFF
  OUTPUT_NAME cubedock_hip
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-hip-on-nvidia)
target_link_libraries(${target} PRIVATE CUDA::cudart_static CUDA::cuda_driver)
# HIP's headers include the profiler's, which a toolkit need not have.
file(CONFIGURE OUTPUT profiler/cuda_profiler_api.h CONTENT
     "#define cudaProfilerStart() cudaSuccess\n#define cudaProfilerStop() cudaSuccess\n")
target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/profiler)

set(settings ARCHITECTURES ${CUBEDOCK_HIP_NVIDIA_ARCHITECTURES} OPTIONS -D__HIP_PLATFORM_NVIDIA__)
foreach(image IN LISTS cubedock_cuda_hip_images)
  cubedock_add_fatbin(${target} ${image} ../cuda_hip/kernels/${image}.cu ${settings})
endforeach()
foreach(image IN ITEMS mfma wmma_gfx11 wmma_gfx12)
  cubedock_add_fatbin(${target} ${image} kernels/matrix.cu ${settings} -DCUBEDOCK_EMULATE_${image})
endforeach()
