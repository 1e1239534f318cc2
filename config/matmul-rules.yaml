# yaml-language-server: $schema=cubedock.schema.json
#
# The first rule that matches a problem names its kernel. `cubedock kernels` lists the kernels and
# their parameters, and `cubedock tune` writes a file like this one from measurements.
version: 1
matmul:
  rules:
    # A linear layer on a few rows: the weights are stored [n, k], so the layout is NT.
    - when: {backend: cpu, dtype: f32, layout: NT, m: {max: 4}, k: {min: 256}}
      kernel: dot

    # Parameters that are left out stay the cost model's choice.
    - when: &small
        backend: vulkan
        dtype: f16
        m: {max: 32}
        n: {max: 32}
      kernel: tiled
      params: {partition_buffering: double}

    # A merge key reuses a condition.
    - when: {<<: *small, dtype: bf16, out_dtype: f32}
      kernel: tiled
      params: {partition_buffering: single}

    # One exact problem, on one model of card.
    - when: {device: H100, dtype: f32, precision: full, alignment: 16,
             batch: 1, m: 64, n: 64, k: 64}
      kernel: tiled

    # With params alone, the cost model chooses the kernel.
    - when: {backend: cpu}
      params: {partition_buffering: double}
