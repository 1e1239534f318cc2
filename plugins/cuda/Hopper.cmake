# The kernels that need sm_90a, and their host side.
