cubedock_add_layer(memory
  block_heap.cpp buffer.cpp dedicated_pool.cpp driver_storage.cpp exclusive_pool.cpp
  memory_manager.cpp page_source.cpp paged_pool.cpp pool_set.cpp presets.cpp shared_bytes.cpp
  sliced_pool.cpp trace_recorder.cpp virtual_pool.cpp)
target_link_libraries(cubedock_memory PUBLIC Boost::headers)
