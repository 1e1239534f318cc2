tuning_version: 1
entries:
  - problem: "f32 f32 full NN 1x8x8x8 aligned 16-16-16"
    kernel: loops
    params: {colour: green}
...
