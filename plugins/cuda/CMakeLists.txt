find_package(CUDAToolkit 12.8 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  cubedock_skip_plugin("it needs nvcc from CUDA 12.8 or later")
endif()

include(../cuda_hip/CudaHip.cmake)
include(Fatbin.cmake)

cubedock_add_plugin(cubedock_cuda ${cubedock_cuda_hip_sources}
                    memory.cpp modules.cpp plugin.cpp vendor.cpp matmul/catalog.cpp matmul/mma.cpp matmul/shallow.cpp)
target_include_directories(cubedock_cuda PRIVATE .)
target_include_directories(cubedock_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cubedock_cuda PRIVATE cubedock_gpu_code)

# Machine code for sm_80 also runs on sm_86 and sm_89. Other cards compile the PTX on first use.
set(CUBEDOCK_CUDA_ARCHITECTURES 75-virtual 80-real 90-real 90-virtual CACHE STRING
    "The cards that the cuda plugin's portable kernels are compiled for")
set(tensor_core_cards ${CUBEDOCK_CUDA_ARCHITECTURES})
list(FILTER tensor_core_cards EXCLUDE REGEX "^7.-")
foreach(image IN LISTS cubedock_cuda_hip_images)
  cubedock_add_fatbin(cubedock_cuda ${image} ../cuda_hip/kernels/${image}.cu
                      ARCHITECTURES ${CUBEDOCK_CUDA_ARCHITECTURES})
endforeach()
foreach(image IN ITEMS mma shallow tiny_mma)
  cubedock_add_fatbin(cubedock_cuda ${image} kernels/${image}.cu ARCHITECTURES ${tensor_core_cards})
endforeach()

include(Hopper.cmake)
