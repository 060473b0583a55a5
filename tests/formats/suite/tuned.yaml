lathe: 1
tuned:
  - kernel: several
    device: NVIDIA Tesla K20
    route: opencl
    size: 4096
    parameters: {EACH: 4}
