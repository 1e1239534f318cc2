find_program(CUBEDOCK_PYTEST pytest REQUIRED)

add_library(test_faulty_peer MODULE faulty_peer.cpp)
set_target_properties(test_faulty_peer PROPERTIES PREFIX "" OUTPUT_NAME cubedock-test-faulty-peer)
target_include_directories(test_faulty_peer PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(test_faulty_peer PRIVATE cubedock::sdk)

foreach(subject bench conform inspection limits matmul matmul_files operations outputs replay)
  add_test(NAME cli.${subject}
           COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_${subject}.py)
  set_tests_properties(cli.${subject} PROPERTIES
    ENVIRONMENT CUBEDOCK_BIN=$<TARGET_FILE:cubedock_tool>)
endforeach()
