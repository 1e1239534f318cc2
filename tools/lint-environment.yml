# What `tools/dev lint` adds to the toolchain. From version 22 on, clang-tidy skips system headers.
name: cubedock-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1
  - clang-22
