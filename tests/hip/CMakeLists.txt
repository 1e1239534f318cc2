find_program(CUBEDOCK_PYTEST pytest REQUIRED)
find_library(CUBEDOCK_COMGR amd_comgr HINTS $ENV{ROCM_PATH} /opt/rocm PATH_SUFFIXES lib)

add_library(test_hide_rocm MODULE hide_rocm.c)
set_target_properties(test_hide_rocm PROPERTIES PREFIX "" OUTPUT_NAME cubedock-test-hide-rocm)

list(JOIN CUBEDOCK_HIP_TARGETS "," targets)
add_test(NAME hip.amd_build COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_amd_build.py)
set_property(TEST hip.amd_build PROPERTY ENVIRONMENT
  CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>
  CUBEDOCK_COMGR=${CUBEDOCK_COMGR}
  CUBEDOCK_HIDE_ROCM=$<TARGET_FILE:test_hide_rocm>
  CUBEDOCK_HIP_PLUGIN=$<TARGET_FILE:cubedock_hip>
  CUBEDOCK_HIP_TARGETS=${targets})
