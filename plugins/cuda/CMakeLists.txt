find_package(CUDAToolkit 12.4 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  cubedock_skip_plugin("it needs nvcc from CUDA 12.4 or later")
endif()

include(../common/Common.cmake)
include(Fatbin.cmake)

cubedock_add_plugin(cubedock_cuda ${cubedock_common_sources} driver.cpp memory.cpp plugin.cpp)
target_include_directories(cubedock_cuda PRIVATE .)
target_include_directories(cubedock_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cubedock_cuda PRIVATE ${CMAKE_DL_LIBS})

include(Hopper.cmake)
