set(ggml_libraries)
foreach(name IN ITEMS llama ggml ggml-base)
  find_library(found_${name} ${name} HINTS ${CUBEDOCK_GGML_PREFIX} PATH_SUFFIXES lib lib64 bin
               NO_CACHE REQUIRED)
  list(APPEND ggml_libraries ${found_${name}})
endforeach()
add_library(test_llama INTERFACE)
target_include_directories(test_llama SYSTEM INTERFACE ${CUBEDOCK_GGML_PREFIX}/include
  ${CUBEDOCK_GGML_SOURCE}/include ${CUBEDOCK_GGML_SOURCE}/../include)
target_link_libraries(test_llama INTERFACE ${ggml_libraries} Threads::Threads)
# What llama.cpp 1.0 deprecates has no successor in earlier versions.
target_compile_options(test_llama INTERFACE -Wno-deprecated-declarations)

cubedock_add_test_program(ggml backend_test.cpp graphs_test.cpp loading.cpp models_test.cpp
                          tiny_model.cpp)
target_link_libraries(test_ggml PRIVATE test_llama)
add_dependencies(test_ggml cubedock_ggml)
cubedock_test_on_each_backend(ggml test_ggml)

# ggml's own test, from its source.
add_executable(ggml_backend_ops ${CUBEDOCK_GGML_SOURCE}/../tests/test-backend-ops.cpp)
set_target_properties(ggml_backend_ops PROPERTIES OUTPUT_NAME test-backend-ops)
target_compile_options(ggml_backend_ops PRIVATE -w)
target_link_libraries(ggml_backend_ops PRIVATE test_llama)
add_test(NAME ggml.operations
         COMMAND ${CUBEDOCK_PYTEST} ${CMAKE_CURRENT_SOURCE_DIR}/test_operations.py -k sample)
set_tests_properties(ggml.operations PROPERTIES ENVIRONMENT CUBEDOCK_BUILD=${PROJECT_BINARY_DIR})
