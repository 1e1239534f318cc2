# What `tools/dev fuzz` adds to the toolchain: Clang, with libFuzzer and the sanitizers.
name: cubedock-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22
  - compiler-rt22
  - llvm-tools-22  # Its symbolizer names the lines in a report.
