version: 1
matmul:
  rules:
    - when: {backend: cpu, device: "AMD EPYC", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 1, n: 1024, k: 1024, alignment: 16}
      kernel: dot
      params: {split_k: 1, tile_m: 1, tile_n: 258, transpose: false}
    - when: {backend: cpu, device: "AMD EPYC", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 16, n: 512, k: 2048, alignment: 16}
      kernel: tiled
      params: {partition_buffering: double, split_k: 1, tile_k: 256, tile_m: 16, tile_n: 128, transpose: false}
    - when: {backend: cpu, device: "AMD EPYC", dtype: f32, out_dtype: f32, precision: full, layout: NN, batch: 1, m: 256, n: 256, k: 256, alignment: 16}
      kernel: tiled
      params: {partition_buffering: double, split_k: 1, tile_k: 256, tile_m: 256, tile_n: 128, transpose: true}
    - when: {backend: cpu, device: "AMD EPYC", dtype: f16, out_dtype: f16, precision: full, layout: TN, batch: 1, m: 130, n: 77, k: 96, alignment: 2}
      kernel: tiled
      params: {partition_buffering: double, split_k: 1, tile_k: 96, tile_m: 66, tile_n: 77, transpose: false}
    - when: {backend: cpu, device: "AMD EPYC", dtype: bf16, out_dtype: bf16, precision: full, layout: NT, batch: 1, m: 64, n: 64, k: 8192, alignment: 16}
      kernel: tiled
      params: {partition_buffering: single, split_k: 8, tile_k: 256, tile_m: 64, tile_n: 64, transpose: true}
    - when: {backend: cpu, device: "AMD EPYC", dtype: f16, out_dtype: f16, precision: full, layout: NT, batch: 1, m: 512, n: 512, k: 512, alignment: 16}
      kernel: tiled
      params: {partition_buffering: single, split_k: 1, tile_k: 256, tile_m: 512, tile_n: 128, transpose: false}
