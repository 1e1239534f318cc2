# yaml-language-server: $schema=cubedock.schema.json
#
# One file for a mixed fleet: each machine takes the first entry that it has a device for.
version: 1
include: [matmul-rules.yaml]

backends:
  - cuda:H100               # by a part of its name; cuda:1 would go by its index
  - cuda
  - name: vulkan
    device: Radeon
    memory: {limit: 60%}    # this card may drive a display too
    log: {level: info}
  - name: cpu
    memory: {limit: 8 GiB}
    drop_queue: {max_bytes_count: unlimited}
    matmul: {select: heuristic}

memory:
  limit: 90%

matmul:
  select: autotune

cache:
  folder: cache             # for compiled kernels and tuned results
