add_test(NAME python
         COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}
                 --ignore ${CMAKE_CURRENT_SOURCE_DIR}/long)
set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
