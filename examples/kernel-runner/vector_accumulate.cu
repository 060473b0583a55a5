#include <cstddef>

__global__ void vectorAccumulate(unsigned char *A, const unsigned char *B, size_t length) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length)
        A[i] += B[i] + A_LITTLE_EXTRA;
}
