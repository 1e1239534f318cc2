cubedock_add_layer(matmul
  call.cpp call_cache.cpp checks.cpp kernels.cpp planner.cpp rules.cpp trial.cpp
  tuner.cpp tuning_cache.cpp)
target_link_libraries(cubedock_matmul PUBLIC Boost::headers)
