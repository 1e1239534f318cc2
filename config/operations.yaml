# yaml-language-server: $schema=cubedock.schema.json
#
# Each family of operations has a section like matmul's. `cubedock kernels --op NAME` lists its
# kernels, and the facts that a rule can match.
version: 1

reduce:
  rules:
    # Several cubes share each long row.
    - when: {function: sum, length: {min: 100000}}
      kernel: split

# These measure each new kind of problem once.
elementwise: {select: autotune}
normalize: {select: autotune}
fusion: {select: autotune}

# These keep to their cost models, as all do by default.
creation: {select: heuristic}
scan: {select: heuristic}
rope: {select: heuristic}
index: {select: heuristic}
sort: {select: heuristic}
random: {select: heuristic}
quantize: {select: heuristic}
quantized_matmul: {select: heuristic}
attention: {select: heuristic}
