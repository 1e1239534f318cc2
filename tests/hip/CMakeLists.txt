find_program(CUBEDOCK_PYTEST pytest REQUIRED)
find_library(CUBEDOCK_COMGR amd_comgr HINTS $ENV{ROCM_PATH} /opt/rocm PATH_SUFFIXES lib)

add_library(test_pretend MODULE pretend.c)
set_target_properties(test_pretend PROPERTIES PREFIX "" OUTPUT_NAME cubedock-test-pretend)

get_property(cards GLOBAL PROPERTY cubedock_hip_cards)
list(JOIN cards "," targets)
add_test(NAME hip.amd_build COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_amd_build.py)
set_property(TEST hip.amd_build PROPERTY ENVIRONMENT
  CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>
  CUBEDOCK_COMGR=${CUBEDOCK_COMGR}
  CUBEDOCK_MOCK=$<TARGET_FILE:mock_hip>
  CUBEDOCK_PRETEND=$<TARGET_FILE:test_pretend>
  CUBEDOCK_HIP_PLUGIN=$<TARGET_FILE:cubedock_hip>
  CUBEDOCK_HIP_TARGETS=${targets})

target_sources(test_offline PRIVATE language_test.cpp)
target_link_libraries(test_offline PRIVATE cubedock_amd_code)
add_test(NAME hip.language COMMAND test_offline [hip])
set_tests_properties(hip.language PROPERTIES SKIP_RETURN_CODE 4)
