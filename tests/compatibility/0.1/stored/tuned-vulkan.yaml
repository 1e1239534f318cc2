version: 1
matmul:
  rules:
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 1, n: 1024, k: 1024, alignment: 16}
      kernel: few_rows
      params: {split_k: 1, tile_k: 1024, tile_m: 1, tile_n: 4}
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 16, n: 512, k: 2048, alignment: 16}
      kernel: coopmat
      params: {partition_buffering: single, planes: 4, repack: false, split_k: 1, stages: 1, tile_k: 512, tile_m: 16, tile_n: 16}
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: f32, out_dtype: f32, precision: full, layout: NN, batch: 1, m: 256, n: 256, k: 256, alignment: 16}
      kernel: tiled
      params: {partition_buffering: single, split_k: 1, stages: 1, tile_k: 32, tile_m: 32, tile_n: 32}
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: TN, batch: 1, m: 130, n: 77, k: 96, alignment: 2}
      kernel: coopmat
      params: {partition_buffering: single, planes: 4, repack: false, split_k: 1, stages: 1, tile_k: 64, tile_m: 16, tile_n: 16}
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 64, n: 64, k: 8192, alignment: 16}
      kernel: coopmat
      params: {partition_buffering: double, planes: 4, repack: false, split_k: 8, stages: 1, tile_k: 512, tile_m: 16, tile_n: 16}
    - when: {backend: vulkan, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 512, n: 512, k: 512, alignment: 16}
      kernel: coopmat2
      params: {planes: 4, repack: false, split_k: 1, stages: 4, tile_k: 128, tile_m: 32, tile_n: 64}
