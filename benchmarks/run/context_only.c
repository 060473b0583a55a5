/* The least that a process which runs a CUDA kernel has to do. */
#include <cuda.h>

int main(void) {
    CUcontext context;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0);
}
