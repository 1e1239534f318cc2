file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cubedock_add_layer(formula ${sources})
target_link_libraries(cubedock_formula PUBLIC Boost::headers)
