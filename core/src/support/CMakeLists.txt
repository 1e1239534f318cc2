cubedock_add_layer(support log.cpp process.cpp text.cpp)
