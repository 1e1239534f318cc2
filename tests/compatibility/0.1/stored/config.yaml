# Every key of version 1.
version: 1
include: [tuned-cpu.yaml]
plugins:
  search_paths: [plugins]
backends:
  - name: cuda
    options: {dependent_launch: false}
    memory: {pools: SubSlices, limit: 80%}
  - name: vulkan
    options: {validation: false, unified_memory: no}
    memory: {pools: exclusive-pages}
    drop_queue: {max_bytes_count: 0}
    matmul: {select: heuristic, rules: []}
    log: {level: "off"}
  - name: cpu
    options: {threads: 2, max_vector_bits: 256}
    memory: {pools: elastic, trace: ""}
    log: {timeline: ""}
  - hip
memory:
  pools:
    - sliced: {page_size: 64 MiB, max_slice_size: 8mib, max_pool_size: 1 GiB}
    - exclusive: {max_alloc_size: 1.5 GB, dealloc_period: 5000}
  limit: 6 GiB
  max_page_size: 1 GiB
  layout: contiguous
  trace: trace.csv
drop_queue: {max_bytes_count: unlimited, max_bytes_size: "4096"}
matmul:
  select: autotune
  rules:
    - when:
        backend: vulkan
        device: H100
        dtype: f16
        out_dtype: f32
        precision: full
        layout: NT
        batch: 1
        m: {max: 32}
        n: {min: 128}
        k: {min: 16, max: 4096}
        alignment: 16
      kernel: coopmat
      params: {tile_m: 32, partition_buffering: double}
log: {level: error, timeline: timeline.json}
