cubedock_add_layer(support files.cpp interrupt.cpp log.cpp process.cpp text.cpp)
