// Products on random data, with their time from a cold L2 and their error against FP64.
#pragma once

#include <lathe/gemm/problem.cuh>

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define MUST(call)                                                                                                     \
    do {                                                                                                               \
        const int must_status = (call);                                                                                \
        if (must_status != 0) {                                                                                        \
            fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, must_status);                            \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

// One line of the input, such as "f32 NT 8192 3072 768 1". The matrices are row-major. The type "f32+" asks for
// values between 0 and 1, on which the tensor cores are the least accurate.
struct Shape {
    char type[8], ops[4];
    int m, n, k, batches;

    bool read() { return scanf("%7s %2s %d %d %d %d", type, ops, &m, &n, &k, &batches) == 6; }
};

__device__ inline unsigned long long scramble(unsigned long long x) {
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

template <typename Real>
__global__ void fill_randomly(Real *values, size_t count, bool is_positive) {
    for (size_t i = blockIdx.x * 256ull + threadIdx.x; i < count; i += gridDim.x * 256ull) {
        const unsigned long long bits = scramble(i);
        const float uniform = ((bits >> 40) + 1) * 0x1p-24f;
        const float normal = sqrtf(-2 * logf(uniform)) * cospif((bits & 0xffffff) * 0x1p-23f);
        values[i] = static_cast<Real>(is_positive ? uniform : normal);
    }
}

template <typename T>
__device__ double2 widen(T value) {
    if constexpr (lathe::is_complex<T>)
        return make_double2(value.x, value.y);
    else
        return make_double2(static_cast<float>(value), 0);
}

// Each warp computes a random entry in FP64, and adds its squared error and its square to `squares`.
template <typename T>
__global__ void sample_error(lathe::Problem<T> p, double *squares) {
    const unsigned long long entry = scramble(blockIdx.x) % (1ull * p.batches * p.m * p.n);
    const long long batch = entry / p.n / p.m, row = entry / p.n % p.m, column = entry % p.n;
    const T *a = p.a + batch * p.stride_a, *b = p.b + batch * p.stride_b;

    double real = 0, imaginary = 0;
    for (long long k = threadIdx.x; k < p.k; k += 32) {
        const double2 x = widen(p.op_a == lathe::Op::none ? a[row * p.lda + k] : a[k * p.lda + row]);
        const double2 y = widen(p.op_b == lathe::Op::none ? b[k * p.ldb + column] : b[column * p.ldb + k]);
        real += x.x * y.x - x.y * y.y;
        imaginary += x.x * y.y + x.y * y.x;
    }
    for (int distance = 16; distance; distance /= 2) {
        real += __shfl_xor_sync(~0u, real, distance);
        imaginary += __shfl_xor_sync(~0u, imaginary, distance);
    }

    const double2 got = widen(p.c[entry]);
    if (threadIdx.x == 0) {
        atomicAdd(squares, pow(got.x - real, 2) + pow(got.y - imaginary, 2));
        atomicAdd(squares + 1, real * real + imaginary * imaginary);
    }
}

struct Figures {
    double microseconds, error;
};

class Bench {
  public:
    Bench() {
        MUST(cudaMalloc(&memory, memory_bytes));
        MUST(cudaMalloc(&flushed, flush_bytes));
        MUST(cudaMalloc(&squares, 2 * sizeof(double)));
        MUST(cudaEventCreate(&start));
        MUST(cudaEventCreate(&stop));
    }

    template <typename T>
    lathe::Problem<T> make_problem(const Shape &shape) {
        lathe::Problem<T> p = {shape.m, shape.n, shape.k, typename lathe::Problem<T>::Scalar{1}};
        p.op_a = shape.ops[0] == 'N' ? lathe::Op::none : lathe::Op::transpose;
        p.op_b = shape.ops[1] == 'N' ? lathe::Op::none : lathe::Op::transpose;
        p.lda = shape.ops[0] == 'N' ? p.k : p.m;
        p.ldb = shape.ops[1] == 'N' ? p.n : p.k;
        p.ldc = p.n;
        p.batches = shape.batches;
        p.stride_a = 1LL * p.m * p.k;
        p.stride_b = 1LL * p.k * p.n;
        p.stride_c = 1LL * p.m * p.n;

        T *a = static_cast<T *>(memory), *b = a + lathe::round_up(p.stride_a * p.batches, 512);
        p.a = a;
        p.b = b;
        p.c = b + lathe::round_up(p.stride_b * p.batches, 512);
        MUST((p.c - a + p.stride_c * p.batches) * sizeof(T) > memory_bytes);

        using Real = std::conditional_t<lathe::is_complex<T>, float, T>;
        const bool is_positive = strchr(shape.type, '+') != nullptr;
        fill_randomly<<<1024, 256>>>(reinterpret_cast<Real *>(a), (p.c - a) * lathe::reals<T>, is_positive);
        return p;
    }

    // The contenders take turns, so that each meets the same clocks. A time is the median of the rounds.
    template <typename T>
    std::vector<Figures> compare(const lathe::Problem<T> &p, const std::vector<std::function<void()>> &contenders,
                                 int rounds) {
        std::vector<Figures> figures;
        for (const auto &contender : contenders)
            figures.push_back({0, error_of(p, contender)});

        std::vector<std::vector<double>> times(contenders.size());
        for (int round = 0; round < rounds; round++)
            for (size_t i = 0; i < contenders.size(); i++)
                times[i].push_back(time_once(contenders[i]));

        for (size_t i = 0; i < contenders.size(); i++) {
            std::sort(times[i].begin(), times[i].end());
            figures[i].microseconds = times[i][rounds / 2];
        }
        return figures;
    }

  private:
    template <typename T>
    double error_of(const lathe::Problem<T> &p, const std::function<void()> &contender) {
        MUST(cudaMemset(p.c, 0xff, p.stride_c * p.batches * sizeof(T)));
        MUST(cudaMemset(squares, 0, 2 * sizeof(double)));
        contender();
        sample_error<<<8192, 32>>>(p, squares);

        double sums[2];
        MUST(cudaMemcpy(sums, squares, sizeof sums, cudaMemcpyDeviceToHost));
        return sqrt(sums[0] / sums[1]);
    }

    // The flush also keeps the GPU busy while the host queues the product. It leaves the instruction caches alone, so a
    // contender would gain from following one with the same kernels, as cuBLASLt follows cuBLAS. Each follows itself.
    double time_once(const std::function<void()> &contender) {
        contender();
        MUST(cudaMemsetAsync(flushed, 0, flush_bytes));
        MUST(cudaEventRecord(start));
        contender();
        MUST(cudaEventRecord(stop));
        MUST(cudaEventSynchronize(stop));

        float milliseconds;
        MUST(cudaEventElapsedTime(&milliseconds, start, stop));
        return 1e3 * milliseconds;
    }

    static constexpr size_t memory_bytes = 4ull << 30, flush_bytes = 256 << 20;
    void *memory, *flushed;
    double *squares;
    cudaEvent_t start, stop;
};

template <typename T>
constexpr cudaDataType data_type = lathe::is_complex<T> ? CUDA_C_32F
                                   : sizeof(T) == 4     ? CUDA_R_32F
                                                        : CUDA_R_16BF;

inline cublasOperation_t cublas_op(lathe::Op op) {
    return op == lathe::Op::none ? CUBLAS_OP_N : CUBLAS_OP_T;
}

using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,
                                    const void *, cudaDataType, int, long long, const void *, cudaDataType, int,
                                    long long, const void *, void *, cudaDataType, int, long long, int,
                                    cublasComputeType_t, cublasGemmAlgo_t);

// cuBLAS is column-major, so it computes the transpose: B and A change places.
template <typename T>
std::function<void()> through_cublas(GemmFunction *gemm, cublasHandle_t handle, const lathe::Problem<T> &p) {
    return [=] {
        MUST(gemm(handle, cublas_op(p.op_b), cublas_op(p.op_a), p.n, p.m, p.k, &p.alpha, p.b, data_type<T>, p.ldb,
                  p.stride_b, p.a, data_type<T>, p.lda, p.stride_a, &p.beta, p.c, data_type<T>, p.ldc, p.stride_c,
                  p.batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    };
}

// With the algorithm that cuBLASLt ranks first, given the workspace that it recommends for Hopper.
template <typename T>
std::function<void()> through_cublas_lt(decltype(&cublasLtMatmul) matmul, cublasLtHandle_t handle,
                                        const lathe::Problem<T> &p) {
    static const size_t workspace_bytes = 32 << 20;
    static void *workspace;
    if (!workspace)
        MUST(cudaMalloc(&workspace, workspace_bytes));

    const auto layout = [&](bool transposed, int rows, int columns, long long pitch, long long stride) {
        cublasLtMatrixLayout_t made;
        MUST(cublasLtMatrixLayoutCreate(&made, data_type<T>, transposed ? rows : columns, transposed ? columns : rows,
                                        pitch));
        MUST(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batches, sizeof(int)));
        MUST(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                              sizeof stride));
        return made;
    };
    const cublasOperation_t op_a = cublas_op(p.op_a), op_b = cublas_op(p.op_b);
    const auto a = layout(op_a, p.m, p.k, p.lda, p.stride_a), b = layout(op_b, p.k, p.n, p.ldb, p.stride_b);
    const auto c = layout(false, p.m, p.n, p.ldc, p.stride_c);

    cublasLtMatmulDesc_t operation;
    MUST(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, lathe::is_complex<T> ? CUDA_C_32F : CUDA_R_32F));
    MUST(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &op_b, sizeof op_b));
    MUST(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &op_a, sizeof op_a));

    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t best;
    int found;
    MUST(cublasLtMatmulPreferenceCreate(&preference));
    MUST(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                              sizeof workspace_bytes));
    MUST(cublasLtMatmulAlgoGetHeuristic(handle, operation, b, a, c, c, preference, 1, &best, &found));
    return [=] {
        MUST(matmul(handle, operation, &p.alpha, p.b, b, p.a, a, &p.beta, p.c, c, p.c, c, &best.algo, workspace,
                    workspace_bytes, nullptr));
    };
}
