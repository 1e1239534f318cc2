file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubedock_add_layer(quantized ${sources})
target_link_libraries(cubedock_quantized PUBLIC Boost::headers)
