find_program(CUBEDOCK_PYTEST pytest REQUIRED)

add_test(NAME docs COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR})
set(environment CUBEDOCK_BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER}
                CXX=${CMAKE_CXX_COMPILER})
set_tests_properties(docs PROPERTIES ENVIRONMENT "${environment}")
