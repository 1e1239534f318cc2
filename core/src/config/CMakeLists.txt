find_package(yaml-cpp REQUIRED)

cubedock_add_layer(config
  checks.cpp config.cpp operation_sections.cpp reader.cpp tuning_file.cpp value.cpp
  writer.cpp yaml_tree.cpp)
# yaml-cpp 0.7 exports its target without the namespace.
target_link_libraries(cubedock_config PRIVATE Boost::headers
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
