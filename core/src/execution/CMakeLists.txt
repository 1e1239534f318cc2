find_package(nlohmann_json REQUIRED)

cubedock_add_layer(execution
  device_context.cpp foreign_memory.cpp retirement.cpp staging_memory.cpp
  modules/code_cache.cpp modules/launch.cpp modules/module.cpp
  streams/device_stream.cpp streams/drop_queue.cpp streams/ordering.cpp streams/stream_pool.cpp
  streams/stream_state.cpp
  tensors/copy.cpp tensors/host_transfer.cpp tensors/overlap.cpp tensors/peer_copy.cpp
  tensors/pieces.cpp tensors/view.cpp
  timeline/timeline_file.cpp timeline/timeline_recorder.cpp)
target_link_libraries(cubedock_execution PUBLIC Boost::headers PRIVATE nlohmann_json::nlohmann_json)
