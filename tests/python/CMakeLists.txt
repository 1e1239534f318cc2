set(folder ${CMAKE_CURRENT_SOURCE_DIR})
set(package PYTHONPATH=${PROJECT_BINARY_DIR}/python)
add_test(NAME python
         COMMAND ${CUBEDOCK_PYTEST} ${folder} --ignore ${folder}/long --ignore ${folder}/mock_gpu
                 --ignore ${folder}/operations --ignore ${folder}/pytorch)
add_test(NAME python.operations COMMAND ${CUBEDOCK_PYTEST} ${folder}/operations)
add_test(NAME python.pytorch COMMAND ${CUBEDOCK_PYTEST} ${folder}/pytorch)
set_tests_properties(python python.operations python.pytorch PROPERTIES ENVIRONMENT ${package})

if(TARGET cubedock_cuda)
  add_test(NAME python.mock_gpu COMMAND ${CUBEDOCK_PYTEST} ${folder}/mock_gpu)
  set_tests_properties(python.mock_gpu PROPERTIES
    ENVIRONMENT "${package};LD_PRELOAD=$<TARGET_FILE:mock_cuda>")
endif()
