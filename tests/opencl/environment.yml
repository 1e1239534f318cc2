# An OpenCL device on the processor, for examples/opencl_plugin. `tools/dev test` installs it beside
# the toolchain, whose SPIR-V tools are too new for it.
name: cubedock-opencl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pocl-cpu=7.1
