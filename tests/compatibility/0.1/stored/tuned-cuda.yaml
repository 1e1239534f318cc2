version: 1
matmul:
  rules:
    - when: {backend: cuda, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 1, n: 1024, k: 1024, alignment: 16}
      kernel: wgmma
      params: {multicast: none, reduction: cluster, split_k: 3, stages: 6, tile_m: 64, tile_n: 16, transpose: true}
    - when: {backend: cuda, device: "NVIDIA H200", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 16, n: 512, k: 2048, alignment: 16}
      kernel: wgmma
      params: {multicast: none, reduction: cluster, split_k: 7, stages: 5, tile_m: 64, tile_n: 16, transpose: true}
    - when: {backend: cuda, device: "NVIDIA H200", dtype: f32, out_dtype: f32, precision: full, layout: NN, batch: 1, m: 256, n: 256, k: 256, alignment: 16}
      kernel: tiled
      params: {partition_buffering: double, reduction: cluster, split_k: 6, tile_k: 16, tile_m: 64, tile_n: 64}
    - when: {backend: cuda, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: TN, batch: 1, m: 130, n: 77, k: 96, alignment: 2}
      kernel: mma
      params: {partition_buffering: single, reduction: none, split_k: 1, stages: 2, tile_k: 128, tile_m: 16, tile_n: 16}
    - when: {backend: cuda, device: "NVIDIA H200", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 64, n: 64, k: 8192, alignment: 16}
      kernel: wgmma
      params: {multicast: none, reduction: cluster, split_k: 8, stages: 16, tile_m: 64, tile_n: 16, transpose: true}
    - when: {backend: cuda, device: "NVIDIA H200", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 512, n: 512, k: 512, alignment: 16}
      kernel: wgmma
      params: {multicast: none, reduction: none, split_k: 1, stages: 8, tile_m: 64, tile_n: 64, transpose: false}
