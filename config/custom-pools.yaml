# yaml-language-server: $schema=cubedock.schema.json
#
# Pools for a program whose sizes are known. A request goes to the first pool that accepts it.
# Try a list on a recorded trace with `cubedock replay trace.csv --config custom-pools.yaml`.
version: 1
memory:
  pools:
    - sliced:
        page_size: 8 MiB
        max_slice_size: 1 MiB     # keeps small, short-lived buffers out of the large pages
    - sliced:
        page_size: 256 MiB
        max_slice_size: 128 MiB
        max_pool_size: 4 GiB      # when it is full, requests pass to the next pool
    - exclusive:
        max_alloc_size: 2 GiB
        dealloc_period: 5000      # a page left idle for this many allocations is released
    - elastic                     # a preset may come last, and takes all the rest
