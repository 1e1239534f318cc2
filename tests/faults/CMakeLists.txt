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

# What the core does in place of a plugin's transform, matmul and graphs.
foreach(backend IN ITEMS bare partial)
  cubedock_add_plugin(fixture_${backend} lacking.cpp)
  target_compile_definitions(fixture_${backend} PRIVATE BACKEND_NAME="${backend}")
  target_link_libraries(fixture_${backend} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(fixture_${backend} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-wrapper)
  add_dependencies(test_backends fixture_${backend})
endforeach()
add_test(NAME backends.bare COMMAND test_backends
  "[transfer],[conversion],[graph],[semantics],[extremes],[strides]~[large],[portable]~[large]")
add_test(NAME backends.partial COMMAND test_backends
  "[transfer],[conversion],[graph],a device may meet*,portable: it is chosen*")
foreach(backend IN ITEMS bare partial)
  set_tests_properties(backends.${backend} PROPERTIES ENVIRONMENT
    "CUBEDOCK_TEST_DEVICES=${backend};CUBEDOCK_PLUGIN_PATH=$<TARGET_FILE_DIR:fixture_${backend}>")
endforeach()
