#include <cstddef>

__global__ void vectorAdd(unsigned char *C, const unsigned char *A, const unsigned char *B, size_t length) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length)
        C[i] = A[i] + B[i] + A_LITTLE_EXTRA;
}
