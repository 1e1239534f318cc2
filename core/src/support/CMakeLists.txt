cubedock_add_layer(support
  files.cpp interrupt.cpp log.cpp open_file.cpp paths.cpp process.cpp run_record.cpp text.cpp)
