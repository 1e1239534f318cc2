set(CUBEDOCK_HIP_TARGETS gfx90a gfx942 gfx1100 gfx1201 CACHE STRING
    "The AMD cards that the hip plugin is compiled for")
option(CUBEDOCK_HIP_ON_NVIDIA "Build the hip plugin for HIP's NVIDIA platform, to test it" OFF)

set(rocm_prefixes $ENV{ROCM_PATH} /opt/rocm $ENV{CONDA_PREFIX}/hip-headers/usr)
find_path(CUBEDOCK_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${rocm_prefixes}
          PATH_SUFFIXES include)
if(NOT CUBEDOCK_HIP_INCLUDE_DIR)
  cubedock_skip_plugin("it needs HIP's headers, from ROCm or from Debian's libamdhip64-dev")
endif()

include(../common/Common.cmake)
if(CUBEDOCK_HIP_ON_NVIDIA)
  include(NvidiaPlatform.cmake)
else()
  find_program(CUBEDOCK_HIP_COMPILER NAMES amdclang++ clang++-19 clang++ HINTS ${rocm_prefixes}
               PATH_SUFFIXES bin llvm/bin)
  find_path(CUBEDOCK_HIP_BITCODE_DIR ocml.bc HINTS ${rocm_prefixes} $ENV{CONDA_PREFIX}
            PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode)
  if(NOT CUBEDOCK_HIP_COMPILER OR NOT CUBEDOCK_HIP_BITCODE_DIR)
    cubedock_skip_plugin("it needs clang 19 or later, and ROCm's device libraries")
  endif()
  include(AmdPlatform.cmake)
endif()

cubedock_add_plugin(cubedock_hip ${cubedock_common_sources} driver.cpp plugin.cpp matmul/matrix.cpp)
target_include_directories(cubedock_hip PRIVATE .)
target_include_directories(cubedock_hip SYSTEM PRIVATE ${CUBEDOCK_HIP_INCLUDE_DIR})
list(JOIN CUBEDOCK_HIP_TARGETS " " targets)
target_compile_definitions(cubedock_hip PRIVATE __HIP_DISABLE_CPP_FUNCTIONS__
                           "CUBEDOCK_HIP_TARGETS=\"${targets}\"")
# The shared sources are small and include the same headers, so they compile much faster as one.
set_source_files_properties(${cubedock_common_sources} PROPERTIES UNITY_GROUP common)
set_target_properties(cubedock_hip PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
cubedock_add_hip_platform(cubedock_hip)
