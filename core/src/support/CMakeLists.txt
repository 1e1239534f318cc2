cubedock_add_layer(support text.cpp)
