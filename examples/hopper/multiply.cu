// Multiplies two matrices and sums the product, with <lathe/kernels.cuh>.
//
//     nvcc -std=c++17 -gencode=arch=compute_90a,code=sm_90a -I build/include examples/hopper/multiply.cu
//     lathe cc examples/hopper/multiply.cu
#include <lathe/kernels.cuh>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(1);
    }
}

static float *filled(size_t count, float value) {
    const std::vector<float> values(count, value);
    float *array = nullptr;
    check(cudaMalloc(&array, count * sizeof(float)));
    check(cudaMemcpy(array, values.data(), count * sizeof(float), cudaMemcpyHostToDevice));
    return array;
}

int main() {
    const int m = 1000, n = 800, k = 600;
    float *a = filled(m * k, 0.5f), *b = filled(k * n, 0.25f), *c = filled(m * n, 5), *total = filled(1, 0);

    lathe::Context context;
    check(lathe::gemm(context, m, n, k, 1, a, k, b, n, 1, c, n)); // C += A * B
    check(lathe::sum(context, c, m * n, total));

    float result = 0;
    check(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
    printf("the mean entry is %g, from the %s cores\n", result / (m * n),
           context.last_method == lathe::GemmMethod::simt ? "ordinary" : "tensor");
    for (float *array : {a, b, c, total})
        check(cudaFree(array));
}
