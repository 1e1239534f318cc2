cubedock_add_plugin(fixture_wrapper wrapper.cpp)
target_link_libraries(fixture_wrapper PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fixture_wrapper PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-wrapper)

cubedock_add_test_program(faults failed_work_test.cpp sweep_test.cpp)
target_link_libraries(test_faults PRIVATE cubedock::cubedock)
add_dependencies(test_faults fixture_wrapper cubedock_cpu)
add_test(NAME faults COMMAND test_faults)
set_tests_properties(faults PROPERTIES LABELS threads)

# No backend without a GPU has native streams, but the wrapper has.
add_dependencies(test_backends fixture_wrapper)
add_test(NAME backends.native_streams COMMAND test_backends [interop])
set_tests_properties(backends.native_streams PROPERTIES LABELS threads ENVIRONMENT
  "CUBEDOCK_TEST_DEVICES=wrapper;CUBEDOCK_PLUGIN_PATH=$<TARGET_FILE_DIR:fixture_wrapper>")
