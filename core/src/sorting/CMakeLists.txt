file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubedock_add_layer(sorting ${sources})
target_link_libraries(cubedock_sorting PUBLIC Boost::headers)
