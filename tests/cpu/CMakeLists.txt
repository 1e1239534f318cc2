add_library(cpu_kernels MODULE kernels.c)
target_link_libraries(cpu_kernels PRIVATE cubedock::sdk)
set_target_properties(cpu_kernels PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cubedock-fixtures)

target_sources(test_backends PRIVATE kernel_test.cpp)
add_dependencies(test_backends cpu_kernels)
