# yaml-language-server: $schema=cubedock.schema.json
#
# Runs on the processor, and starts no GPU driver.
version: 1
backends:
  - name: cpu
    options: {threads: 4}   # left out, it uses every core
