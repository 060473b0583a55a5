// Kernels as people write them, with host code beside them.
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <vector>

namespace ns {
template <typename T, int STEP>
__global__ void scale(size_t n, T a, T *y) {
    size_t i = (blockIdx.x * blockDim.x + threadIdx.x) * STEP;
    for (size_t k = i; k < i + STEP && k < n; k++)
        y[k] = (T)((float)y[k] * (float)a);
}
} // namespace ns

enum class Mode : char { Add, Multiply = 5 };

struct View {
    const float *data;
    unsigned count : 12, is_reversed : 1;
};

struct Task {
    bool negates;
    View view;
    float3 shift;
    Mode mode;
};

__global__ void perform(Task task, const float *const *table, float *out) {
    unsigned i = threadIdx.x;
    float value = task.view.data[task.view.is_reversed ? task.view.count - 1 - i : i];
    value = task.mode == Mode::Multiply ? value * task.shift.z : value + task.shift.z;
    out[i] = (task.negates ? -value : value) + (table ? table[1][0] : 0);
}

__constant__ float weights[3];
__device__ int launches = 10;

__global__ void weigh(float *out) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = weights[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = staged[2 - threadIdx.x];
    atomicAdd(&launches, 1);
}

static void scale_on_cpu(float *y, float a, int n) {
    for (int i = 0; i < n; i++)
        y[i] *= a;
}

int main() {
    std::vector<float> y(4, 1);
    scale_on_cpu(y.data(), 2, 4);
    ns::scale<float, 1><<<1, 1>>>(0, 1, nullptr);
    printf("%f\n", y[0]);
}
