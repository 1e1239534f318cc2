# Its folder is searched only when named: PoCL's LLVM and lavapipe's cannot share a process.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-opencl)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/opencl_plugin plugin)

cubedock_add_test_program(opencl opencl_test.cpp)
target_link_libraries(test_opencl PRIVATE cubedock::cubedock)

add_test(NAME opencl.example COMMAND test_opencl)
add_test(NAME conform.opencl COMMAND cubedock_tool conform opencl)
# PoCL takes a second or two for each large kernel, so the maths are left out.
add_test(NAME lang.opencl COMMAND test_lang [lang]~[maths]~[large])
add_test(NAME operations.opencl COMMAND test_operations [variants])
set(tests opencl.example conform.opencl lang.opencl operations.opencl)
set_tests_properties(${tests} PROPERTIES
  ENVIRONMENT "CUBEDOCK_PLUGIN_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY};CUBEDOCK_TEST_DEVICES=opencl")
# Otherwise PoCL compiles each kernel twice.
set_property(TEST conform.opencl lang.opencl operations.opencl APPEND PROPERTY ENVIRONMENT
  POCL_WORK_GROUP_SPECIALIZATION=0 CUBEDOCK_TEST_PROGRAMS=4 CUBEDOCK_TEST_PROBLEMS=1,1,1)
# `tools/dev test` brings a device.
if(NOT CUBEDOCK_REQUIRE_PLUGINS)
  set_tests_properties(${tests} PROPERTIES SKIP_REGULAR_EXPRESSION "OpenCL finds no device")
endif()
