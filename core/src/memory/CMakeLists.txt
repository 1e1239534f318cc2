cubedock_add_layer(memory
  buffer.cpp memory_manager.cpp shared_bytes.cpp trace_recorder.cpp
  heap/block_heap.cpp
  pools/dedicated_pool.cpp pools/exclusive_pool.cpp pools/paged_pool.cpp pools/pool_set.cpp
  pools/presets.cpp pools/sliced_pool.cpp pools/virtual_pool.cpp
  storage/driver_storage.cpp storage/page_source.cpp)
target_link_libraries(cubedock_memory PUBLIC Boost::headers)
