cubedock_add_layer(loader backend.cpp call.cpp discovery.cpp driver.cpp fence.cpp plugin_file.cpp)
target_compile_definitions(cubedock_loader PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(cubedock_loader PUBLIC Boost::headers ${CMAKE_DL_LIBS})
