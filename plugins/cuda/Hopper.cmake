# The kernels that need sm_90a.
target_sources(cubedock_cuda PRIVATE
  launch_sequence.cpp
  matmul/dmma.cpp
  matmul/fitted/corrected_kernel.cpp
  matmul/fitted/correction.cpp
  matmul/wgmma.cpp
  matmul/hopper/candidates.cpp
  matmul/hopper/cost_model.cpp
  matmul/hopper/feed.cpp
  matmul/hopper/images.cpp
  matmul/hopper/machine.cpp
  matmul/hopper/operand.cpp
  matmul/hopper/plan.cpp
  matmul/hopper/tensor_maps.cpp
  matmul/hopper/tiling.cpp)

foreach(image narrow wide tall tallest dmma promoted integer repack sum_slices)
  cubedock_add_fatbin(cubedock_cuda hopper_${image} kernels/hopper/${image}.cu
    ARCHITECTURES 90a-real
    OPTIONS -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
endforeach()
