target_sources(cubedock_cuda PRIVATE
  attention/catalog.cpp
  attention/kernel.cpp
  attention/layout.cpp
  attention/mma.cpp
  attention/plan.cpp
  attention/problem.cpp
  attention/wgmma.cpp)

foreach(image helpers mma)
  cubedock_add_fatbin(cubedock_cuda attention_${image} kernels/attention/${image}.cu
    ARCHITECTURES ${tensor_core_cards})
endforeach()
cubedock_add_fatbin(cubedock_cuda attention_wgmma kernels/attention/wgmma.cu ARCHITECTURES 90a-real)
