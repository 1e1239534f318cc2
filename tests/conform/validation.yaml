backends:
  - {name: vulkan, options: {validation: true}}
