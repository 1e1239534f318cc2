find_package(nlohmann_json REQUIRED)

cubedock_add_layer(execution
  code_cache.cpp copy.cpp device_context.cpp foreign_memory.cpp host_transfer.cpp launch.cpp
  module.cpp ordering.cpp overlap.cpp pieces.cpp queue.cpp queue_pool.cpp retirement.cpp
  stream_state.cpp trace_file.cpp tracer.cpp view.cpp)
target_link_libraries(cubedock_execution PUBLIC Boost::headers PRIVATE nlohmann_json::nlohmann_json)
