find_package(CUDAToolkit REQUIRED)

cubedock_add_test_program(cuda compiler_test.cpp interop_test.cpp modules_test.cpp)
target_link_libraries(test_cuda PRIVATE cubedock::cubedock cubedock_amd_code CUDA::cudart_static)
# The object file is plain CUDA code to link with, and its fatbin is a module to load.
cubedock_add_fatbin(test_cuda plain plain.cu ARCHITECTURES 75-virtual)
target_sources(test_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/test_cuda_plain.o)

add_test(NAME cuda.compilers COMMAND test_cuda [compiler])
add_test(NAME cuda.card COMMAND test_cuda ~[compiler])
set_tests_properties(cuda.card PROPERTIES SKIP_RETURN_CODE 4)
