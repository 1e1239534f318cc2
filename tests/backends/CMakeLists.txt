cubedock_add_test_program(backends
  support/devices.cpp support/main.cpp
  matmul/trial.cpp
  matmul/refusal_test.cpp matmul/semantics_test.cpp matmul/sizes_test.cpp matmul/strides_test.cpp
  matmul/reference_test.cpp matmul/variants_test.cpp matmul/cpu_test.cpp matmul/vulkan_test.cpp
  matmul/cuda_test.cpp matmul/extremes_test.cpp matmul/subnormals_test.cpp
  matmul/portable_test.cpp)
if(NOT TARGET cubedock_reference)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tools/conform/matmul reference)
endif()
target_include_directories(test_backends PRIVATE . ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(test_backends PRIVATE cubedock::cubedock cubedock_reference)
include(runtime_tests.cmake OPTIONAL)

# The tests conform.* run the same families.
cubedock_test_on_each_backend(backends test_backends ~[families])

# The cpu plugin has its kernels once for each vector width, and takes the widest by itself.
if(TARGET cubedock_cpu)
  foreach(bits 128 256)
    add_test(NAME backends.cpu.${bits}_bits COMMAND test_backends [variants])
    set_tests_properties(backends.cpu.${bits}_bits PROPERTIES
      ENVIRONMENT "CUBEDOCK_TEST_DEVICES=cpu;CUBEDOCK_TEST_OPTIONS=max_vector_bits=${bits}")
  endforeach()
endif()

# Without the command there is no conform.cpu to run these.
if(TARGET cubedock_cpu AND NOT CUBEDOCK_BUILD_TOOL)
  add_test(NAME backends.cpu.families COMMAND test_backends [families])
  set_tests_properties(backends.cpu.families PROPERTIES ENVIRONMENT CUBEDOCK_TEST_DEVICES=cpu)
endif()
