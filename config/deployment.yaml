# yaml-language-server: $schema=cubedock.schema.json
#
# One file for a mixed fleet: each machine takes the first backend that starts.
version: 1
include: [matmul-rules.yaml]

backends:
  - cuda
  - name: vulkan
    memory: {limit: 60%}    # this card may drive a display too; the layout below still applies
    log: {level: info}
  - name: cpu
    memory: {limit: 8 GiB}
    drop_queue: {max_bytes_count: unlimited}
    matmul: {select: heuristic}

memory:
  limit: 90%

matmul:
  select: autotune
