find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The readers of users' files, which the fuzzers link on their own.
add_library(cubedock_tool_readers OBJECT
  bench/shape_list.cpp io/csv.cpp io/npy.cpp io/output_file.cpp io/text.cpp replay/trace.cpp)
target_include_directories(cubedock_tool_readers PUBLIC . .. ${PROJECT_SOURCE_DIR})
target_link_libraries(cubedock_tool_readers PUBLIC cubedock::sdk cubedock_support fmt::fmt)

# Optimising CLI11 and nlohmann_json takes longer than they will ever run.
add_library(cubedock_tool_commands OBJECT
  main.cpp
  bench/bench_report.cpp
  commands/config.cpp
  commands/conform.cpp
  commands/devices.cpp
  commands/kernels.cpp
  commands/matmul.cpp
  commands/replay.cpp
  commands/tune.cpp)
target_compile_options(cubedock_tool_commands PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(cubedock_tool_commands PUBLIC
  cubedock::cubedock cubedock_conform cubedock_support cubedock_tool_readers CLI11::CLI11
  nlohmann_json::nlohmann_json)

add_executable(cubedock_tool
  peer_loader.cpp
  bench/bench_plot.cpp
  bench/chain.cpp
  bench/measure.cpp
  bench/nvidia_card.cpp
  bench/own_runner.cpp
  bench/product_rig.cpp
  bench/reference.cpp
  bench/trial_rig.cpp
  bench/workload.cpp
  commands/bench.cpp
  commands/config_names.cpp
  io/files_in_use.cpp
  io/progress.cpp
  io/svg.cpp
  matmul/check.cpp
  replay/passes.cpp
  replay/replay_plot.cpp)
set_target_properties(cubedock_tool PROPERTIES OUTPUT_NAME cubedock)
target_link_libraries(cubedock_tool PRIVATE
  cubedock_support cubedock_tool_readers cubedock_tool_commands ${CMAKE_DL_LIBS})
