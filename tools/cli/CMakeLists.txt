find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The readers of users' files, which the fuzzers link on their own.
add_library(cubedock_tool_readers OBJECT
  bench/shape_list.cpp io/csv.cpp io/npy.cpp io/output_file.cpp io/text.cpp replay/trace.cpp)
target_include_directories(cubedock_tool_readers PUBLIC . .. ${PROJECT_SOURCE_DIR})
target_link_libraries(cubedock_tool_readers PUBLIC cubedock::sdk cubedock_support fmt::fmt)

add_executable(cubedock_tool
  main.cpp
  peer_loader.cpp
  bench/bench_plot.cpp
  bench/bench_report.cpp
  bench/chain.cpp
  bench/measure.cpp
  bench/nvidia_card.cpp
  bench/own_runner.cpp
  bench/product_rig.cpp
  bench/reference.cpp
  bench/trial_rig.cpp
  bench/workload.cpp
  commands/bench.cpp
  commands/config.cpp
  commands/config_names.cpp
  commands/conform.cpp
  commands/devices.cpp
  commands/kernels.cpp
  commands/matmul.cpp
  commands/replay.cpp
  commands/tune.cpp
  io/files_in_use.cpp
  io/progress.cpp
  io/svg.cpp
  matmul/check.cpp
  replay/passes.cpp
  replay/replay_plot.cpp)
set_target_properties(cubedock_tool PROPERTIES OUTPUT_NAME cubedock)
target_link_libraries(cubedock_tool PRIVATE
  cubedock::cubedock cubedock_conform cubedock_support cubedock_tool_readers CLI11::CLI11
  nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# Optimising CLI11 and nlohmann_json takes longer than they will ever run.
set_source_files_properties(
  main.cpp bench/bench_report.cpp commands/config.cpp commands/conform.cpp commands/devices.cpp
  commands/kernels.cpp commands/matmul.cpp commands/replay.cpp commands/tune.cpp
  PROPERTIES COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE")
