find_program(CUBEDOCK_PYTEST pytest REQUIRED)

foreach(subject bench inspection matmul matmul_files replay)
  add_test(NAME cli.${subject}
           COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py)
  set_tests_properties(cli.${subject} PROPERTIES
    ENVIRONMENT CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>)
endforeach()
