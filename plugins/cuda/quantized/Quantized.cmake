# Products with quantised weights and with experts.
target_sources(cubedock_cuda PRIVATE quantized/few_rows.cpp quantized/product.cpp quantized/wgmma.cpp)

foreach(image few_rows sort)
  cubedock_add_fatbin(cubedock_cuda quantized_${image} kernels/quantized/${image}.cu
    ARCHITECTURES ${tensor_core_cards})
endforeach()
cubedock_add_fatbin(cubedock_cuda quantized_around_wgmma kernels/quantized/around_wgmma.cu
  ARCHITECTURES 90a-real)
foreach(lines 32 64 96 128 160)
  cubedock_add_fatbin(cubedock_cuda quantized_wgmma_${lines} kernels/quantized/wgmma.cu
    ARCHITECTURES 90a-real OPTIONS -DCUBEDOCK_TILE_LINES=${lines} -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
endforeach()
