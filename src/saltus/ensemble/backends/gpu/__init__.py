"""The kernels on a GPU. Only `ptx` and `launch` need numba-cuda."""
