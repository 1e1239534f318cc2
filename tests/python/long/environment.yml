# What `tools/dev test-gpt2` installs: the example's needs, and its reference.
name: cubedock-gpt2
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy=2
  - pytorch-cpu=2
  - transformers=5
  - pytest=9
