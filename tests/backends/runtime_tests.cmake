target_sources(test_backends PRIVATE
  graph_test.cpp interop_test.cpp kernel_test.cpp kernels.cpp memory_test.cpp pinned_test.cpp
  stream_test.cpp stress_test.cpp trace_test.cpp transfer_test.cpp tuning_test.cpp
  conversion_test.cpp growth_test.cpp interrupt_test.cpp repeat_test.cpp types_test.cpp)
find_package(nlohmann_json REQUIRED)
target_link_libraries(test_backends PRIVATE nlohmann_json::nlohmann_json)

# What the `tsan` preset runs.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize=thread")
  add_test(NAME threads COMMAND test_backends
    "[streams],[memory],[transfer],[graph],[kernel],[interop],[trace],[interrupt],[stress]")
  set_tests_properties(threads PROPERTIES ENVIRONMENT CUBEDOCK_TEST_DEVICES=cpu LABELS threads)
endif()
