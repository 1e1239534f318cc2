cubedock_add_layer(execution
  copy.cpp device_context.cpp host_transfer.cpp ordering.cpp overlap.cpp queue.cpp
  stream_state.cpp view.cpp)
target_link_libraries(cubedock_execution PUBLIC Boost::headers)
