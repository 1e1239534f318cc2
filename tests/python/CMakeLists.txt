set(folder ${CMAKE_CURRENT_SOURCE_DIR})
set(package PYTHONPATH=${PROJECT_BINARY_DIR}/python)
add_test(NAME python
         COMMAND ${CUBEDOCK_PYTEST} ${folder} --ignore ${folder}/long --ignore ${folder}/mock_gpu)
set_tests_properties(python PROPERTIES ENVIRONMENT ${package})
