find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(cubedock_tool
  main.cpp
  peer_loader.cpp
  bench/bench_plot.cpp
  bench/bench_report.cpp
  bench/chain.cpp
  bench/measure.cpp
  bench/nvidia_card.cpp
  bench/own_side.cpp
  bench/reference.cpp
  bench/shape_list.cpp
  bench/workload.cpp
  commands/bench.cpp
  commands/config.cpp
  commands/conform.cpp
  commands/devices.cpp
  commands/kernels.cpp
  commands/matmul.cpp
  commands/replay.cpp
  commands/tune.cpp
  io/csv.cpp
  io/npy.cpp
  io/output_file.cpp
  io/progress.cpp
  io/svg.cpp
  io/text.cpp
  matmul/check.cpp
  replay/passes.cpp
  replay/replay_plot.cpp
  replay/trace.cpp)
set_target_properties(cubedock_tool PROPERTIES OUTPUT_NAME cubedock)
target_include_directories(cubedock_tool PRIVATE . ..)
target_link_libraries(cubedock_tool PRIVATE
  cubedock::cubedock cubedock_conform CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  ${CMAKE_DL_LIBS})

# Optimising CLI11 and nlohmann_json takes longer than they will ever run.
set_source_files_properties(
  main.cpp bench/bench_report.cpp commands/config.cpp commands/conform.cpp commands/devices.cpp
  commands/kernels.cpp commands/matmul.cpp commands/replay.cpp commands/tune.cpp
  PROPERTIES COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE")
