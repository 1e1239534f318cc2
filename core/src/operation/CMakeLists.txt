cubedock_add_layer(operation
  call_cache.cpp calling.cpp example.cpp extension.cpp facts.cpp kernel_set.cpp operands.cpp operation.cpp
  planner.cpp portable.cpp rules.cpp selector.cpp
  tuning/keys.cpp tuning/trial.cpp tuning/tuner.cpp tuning/tuning_cache.cpp)
target_link_libraries(cubedock_operation PUBLIC Boost::headers)
