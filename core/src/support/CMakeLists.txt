cubedock_add_layer(support
  errand.cpp files.cpp interrupt.cpp log.cpp open_file.cpp paths.cpp process.cpp run_record.cpp
  text.cpp)
