cubedock_add_layer(support files.cpp log.cpp process.cpp text.cpp)
