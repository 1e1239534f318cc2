# What llama.cpp's converter needs, with which `tools/dev llama` makes its model.
name: cubedock-converter
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu_generic*
  - transformers=5
  - sentencepiece
