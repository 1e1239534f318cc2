# The libraries that `cubedock bench --peer` measures against. `tools/dev peers` installs them.
name: cubedock-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openblas=0.3.34=pthreads*
  - llama.cpp=9222=cpu_mkl*
