# PyTorch for the Python tests. Only `tools/dev test` installs it, so it is apart from the toolchain,
# whose Python imports it from here.
name: cubedock-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu_generic*
