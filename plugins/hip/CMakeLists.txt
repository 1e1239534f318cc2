set(CUBEDOCK_HIP_TARGETS gfx90a gfx942 gfx1100 gfx1201 CACHE STRING
    "The AMD cards that the hip plugin is compiled for, or all")
set(cubedock_hip_cards ${CUBEDOCK_HIP_TARGETS})
if(cubedock_hip_cards STREQUAL "all")
  set(cubedock_hip_cards gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102
                         gfx1103 gfx1150 gfx1151 gfx1200 gfx1201)
endif()

set(rocm_prefixes $ENV{ROCM_PATH} /opt/rocm $ENV{CONDA_PREFIX}/hip-headers/usr)
find_path(CUBEDOCK_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${rocm_prefixes}
          PATH_SUFFIXES include)
if(NOT CUBEDOCK_HIP_INCLUDE_DIR)
  cubedock_skip_plugin("it needs HIP's headers, from ROCm or from Debian's libamdhip64-dev")
endif()
find_program(CUBEDOCK_HIP_COMPILER NAMES amdclang++ clang++-19 clang++ HINTS ${rocm_prefixes}
             PATH_SUFFIXES bin llvm/bin)
find_path(CUBEDOCK_HIP_BITCODE_DIR ocml.bc HINTS ${rocm_prefixes} $ENV{CONDA_PREFIX}
          PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode)
if(NOT CUBEDOCK_HIP_COMPILER OR NOT CUBEDOCK_HIP_BITCODE_DIR)
  cubedock_skip_plugin("it needs clang 19 or later, and ROCm's device libraries")
endif()

include(../cuda_hip/CudaHip.cmake)
if(NOT TARGET cubedock_amd_code)
  cubedock_skip_plugin("it needs nlohmann's JSON library")
endif()

# The host's side, for one of HIP's platforms.
function(cubedock_add_hip_plugin target platform)
  cubedock_add_plugin(${target} ${cubedock_cuda_hip_sources} plugin.cpp vendor.cpp matmul/matrix.cpp
                      ${ARGN})
  target_link_libraries(${target} PRIVATE cubedock_amd_code)
  target_include_directories(${target} PRIVATE .)
  target_include_directories(${target} SYSTEM PRIVATE ${CUBEDOCK_HIP_INCLUDE_DIR})
  list(JOIN cubedock_hip_cards " " targets)
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_${platform}__
                             __HIP_DISABLE_CPP_FUNCTIONS__ "CUBEDOCK_TARGETS=\"${targets}\"")
endfunction()

set_property(GLOBAL PROPERTY cubedock_hip_cards ${cubedock_hip_cards})
include(AmdPlatform.cmake)
include(NvidiaPlatform.cmake)
