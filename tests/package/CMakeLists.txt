find_program(CUBEDOCK_PYTEST pytest REQUIRED)

add_test(NAME archive COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_archive.py
         ${CMAKE_CURRENT_SOURCE_DIR}/test_plugins.py)
set_tests_properties(archive PROPERTIES ENVIRONMENT CUBEDOCK_BUILD=${PROJECT_BINARY_DIR})
