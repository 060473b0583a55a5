// The whole sum in one launch: the last block to finish adds the others' results. The lesson is in <lathe/sum.cuh>.
#include <lathe/sum.cuh>

const char *reduce(size_t n, const float *x, float *sum) {
    static lathe::Context context;
    const cudaError_t status = lathe::reduce::run(context, x, n, sum);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
