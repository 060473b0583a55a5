# <lathe/kernels.cuh>: the fastest GEMM and sum, for users' CUDA programs. It builds on include/kat/hopper.
lathe_ship(include/lathe include/lathe)
