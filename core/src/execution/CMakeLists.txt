find_package(nlohmann_json REQUIRED)

cubedock_add_layer(execution
  device_context.cpp foreign_memory.cpp retirement.cpp staging_memory.cpp
  kernels/kernel_cache.cpp kernels/kernel_launch.cpp
  modules/code_cache.cpp modules/launch.cpp modules/module.cpp
  streams/command_list.cpp streams/device_stream.cpp streams/drop_queue.cpp streams/ordering.cpp
  streams/stream_pool.cpp streams/stream_state.cpp
  tensors/copy.cpp tensors/copy_kernels.cpp tensors/host_transfer.cpp tensors/moves.cpp
  tensors/overlap.cpp tensors/peer_copy.cpp tensors/pieces.cpp tensors/view.cpp
  timeline/timeline_file.cpp timeline/timeline_recorder.cpp)
target_link_libraries(cubedock_execution PUBLIC Boost::headers PRIVATE nlohmann_json::nlohmann_json)
