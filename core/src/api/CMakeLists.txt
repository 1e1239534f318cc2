cubedock_add_layer(api
  backend_registry.cpp code.cpp config.cpp device.cpp device_choice.cpp interop.cpp kernel.cpp
  lang_kernel.cpp layout_policy.cpp operation.cpp pinned.cpp runtime.cpp stream.cpp tensor.cpp)
target_compile_definitions(cubedock_api PRIVATE CUBEDOCK_VERSION="${PROJECT_VERSION}")
target_link_libraries(cubedock_api PUBLIC Boost::headers)
