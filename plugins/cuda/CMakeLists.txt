find_package(CUDAToolkit 12.8 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  cubedock_skip_plugin("it needs nvcc from CUDA 12.8 or later")
endif()

include(../cuda_hip/CudaHip.cmake)
include(Fatbin.cmake)

cubedock_add_plugin(cubedock_cuda ${cubedock_cuda_hip_sources}
                    foreign_stream.cpp memory.cpp modules.cpp plugin.cpp vendor.cpp matmul/catalog.cpp matmul/mma.cpp matmul/shallow.cpp)
target_include_directories(cubedock_cuda PRIVATE .)
target_include_directories(cubedock_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cubedock_cuda PRIVATE cubedock_gpu_code)

# Machine code also runs on later cards of its major version. Other cards compile the PTX on first
# use, which takes seconds.
set(CUBEDOCK_CUDA_ARCHITECTURES 75-virtual 80-real 90-real 90-virtual CACHE STRING
    "The cards that the cuda plugin's portable kernels are compiled for, or all")
set(cards ${CUBEDOCK_CUDA_ARCHITECTURES})
if(cards STREQUAL "all")
  set(cards 75-real 80-real 86-real 90-real 100-real 120-real 90-virtual)
endif()
list(JOIN cards " " names)
set_source_files_properties(vendor.cpp PROPERTIES COMPILE_DEFINITIONS "CUBEDOCK_TARGETS=\"${names}\"")
set(tensor_core_cards ${cards})
list(FILTER tensor_core_cards EXCLUDE REGEX "^7.-")
if(NOT tensor_core_cards)
  set(tensor_core_cards 80-virtual) # The images must exist, though no card will be offered them.
endif()
foreach(image IN LISTS cubedock_cuda_hip_images)
  cubedock_add_fatbin(cubedock_cuda ${image} ../cuda_hip/kernels/${image}.cu ARCHITECTURES ${cards})
endforeach()
foreach(image IN ITEMS mma shallow tiny_mma)
  cubedock_add_fatbin(cubedock_cuda ${image} kernels/${image}.cu ARCHITECTURES ${tensor_core_cards})
endforeach()

include(Hopper.cmake)
include(quantized/Quantized.cmake)
include(attention/Attention.cmake)
