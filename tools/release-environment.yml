# What `tools/dev package` and `wheel` add to the toolchain, whose clang does not know gfx950.
name: cubedock-release
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-20
  - lld=20
