# The core's own parts, on mock storage and fences.
cubedock_add_test_program(core
  abi_test.cpp cube_count_test.cpp drop_queue_test.cpp dtype_test.cpp overlap_test.cpp
  pipeline_test.cpp pool_model_test.cpp pool_test.cpp)
target_link_libraries(test_core PRIVATE cubedock_internals)
add_test(NAME core COMMAND test_core)

if(CUBEDOCK_BUILD_TOOL)
  find_program(CUBEDOCK_PYTEST pytest REQUIRED)
  add_test(NAME layers COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
endif()
