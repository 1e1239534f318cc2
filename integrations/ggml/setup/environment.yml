# The llama.cpp that `tools/dev ggml` builds the backend for, and the tests run.
name: cubedock-llama
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu_mkl*
