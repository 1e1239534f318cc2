# The toolchain that tools/dev installs: everything needed to build, test and lint every plugin.
name: cubedock
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - cmake=4.4
  - ninja=1.13
  - ccache=4
  - patchelf=0
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  # Core, tool and tests
  - libboost-devel=1.91
  - yaml-cpp=0.8
  - catch2=3.16
  - cli11=2.7
  - fmt=12
  - nlohmann_json=3
  - xbyak=7
  # cpu
  - libhwy=1.4
  - tbb-devel=2021.7  # The archive carries it, and later builds need a newer libstdc++ or hwloc.
  # cuda
  - cuda-version=13.0
  - cuda-nvcc=13.0
  - cuda-cuobjdump=13.0
  - cuda-nvdisasm=13.0
  - cuda-nvrtc-dev=13.0
  # vulkan
  - shaderc=2026.3
  - spirv-headers=1.4
  - spirv-tools=2026
  - libvulkan-headers=1.4.341
  - libvulkan-loader=1.4.341
  - vulkan-validation-layers=1.4.341
  - mesa-lavapipe=26.2
  # hip
  - clang-19
  - lld=19
  - rocm-device-libs=6.4
  - hip-runtime-amd=6.3
  # examples/opencl_plugin
  - opencl-headers=2025
  - ocl-icd=2
  # The Python package and the MPI component
  - python=3.12
  - numpy=2
  - nanobind=2.12
  - scikit-build-core=1.1
  - pip
  - openmpi=5.0
  # Lint and the tests of the command line
  - clang-format=19
  - pytest=9
  - jsonschema=4
  - pyyaml=6
  - ruff=0.16
  - mypy=1.20
