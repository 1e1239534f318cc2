# yaml-language-server: $schema=cubedock.schema.json
#
# Every setting, at its default. Copy this to ~/.config/cubedock/config.yaml and keep only what
# you change. `cubedock config check` validates a file; docs/configuration.md is the reference.
version: 1

include: []                 # files that apply first; paths are relative to this file

plugins:
  search_paths: []          # searched before CUBEDOCK_PLUGIN_PATH and the installed plugins

backends: []                # in order of preference; empty for the best device of any

memory:
  pools: elastic            # or sub_slices, exclusive_pages, or a list: see custom-pools.yaml
  limit: 100%               # of the device's memory, or a size such as 6 GiB
  max_page_size: 4 GiB      # the largest page of the presets
  layout: contiguous        # or pitched, which pads the rows of new tensors
  pitch_alignment: auto     # what pitched pads rows to: 16 to 128 bytes, or a size such as 256
  trace: ""                 # a file that records every allocation, for `cubedock replay`

drop_queue:                 # a stream flushes its staged uploads at either limit
  max_bytes_count: 64       # or unlimited
  max_bytes_size: 64 MiB    # or unlimited

matmul:
  select: heuristic         # where no rule matches: the cost model, or autotune
  rules: []                 # see matmul-rules.yaml

log:
  level: warning            # debug, info, warning, error or off
  timeline: ""              # a file for a timeline of commands and memory, which Perfetto opens

cache:
  folder: ""                # for compiled kernels and tuned results; by default ~/.cache/cubedock
