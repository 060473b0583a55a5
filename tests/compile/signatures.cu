#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL(name) extern "C" __global__ void name

typedef double real;

enum class Mode : unsigned char { fast = 1, exact = 200 };

struct Base {
    int id;
};

struct Node : Base {
    char tag;
    real weight;
    unsigned low : 3, high : 7;
    int grid[2][3];
    Mode mode;
    union {
        int whole;
        float part;
    };
    const Node *next;
};

__constant__ float coefficients[4];
constexpr int not_a_variable = 3;

namespace outer {

__device__ Base state;

template <class T, int N>
__global__ void scale(T *__restrict__ values, T factor, int) {
    values[0] *= factor * N;
}

__global__ void nested(int *out) {
    *out = state.id + not_a_variable;
}

} // namespace outer

KERNEL(everything)(Node node, float4 vector, const __half *halves, __nv_bfloat16 brain, bool flag, std::size_t count) {
    const_cast<Node *>(node.next)->part = coefficients[count];
}

static __global__ void hidden(std::uint8_t *bytes) {
    bytes[0] = 1;
}

__global__ void twin(float *reals) {}
__global__ void twin(const int *wholes, int count) {}
