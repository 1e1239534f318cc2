# PyTorch and gguf for the Python tests. Only `tools/dev test` installs them, so they are apart from
# the toolchain, whose Python imports them from here.
name: cubedock-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu_generic*
  - pip
  - pip:
      - gguf==0.19.0  # conda-forge's is older.
