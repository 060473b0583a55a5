// A matrix product as its kernels see it, and the order in which they visit its tiles.
#pragma once

#include "../context.cuh"

namespace lathe {

// C = alpha * A * B + beta * C. All are row-major: A is m by k, B is k by n, and rows lie lda, ldb and ldc elements
// apart.
template <typename T>
struct Problem {
    int m, n, k;
    float alpha;
    const T *a;
    long long lda;
    const T *b;
    long long ldb;
    float beta;
    T *c;
    long long ldc;
};

// How much of a split product the range guard took away from the tensor cores.
struct Repairs {
    unsigned long long entries; // entries of C recomputed from the FP32 inputs
    unsigned long long tiles;   // 128 by 128 tiles with so many of them that the whole tile went to the ordinary cores
};

struct TilePlace {
    int row, column;
};

// Tiles that run at the same time should form a square, whose rows of A and columns of B they share through L2. So go
// down a band of `band` rows before moving right, and take every other band backwards, which starts where B is warm.
__host__ __device__ inline TilePlace place_tile(int tile, int rows, int columns, int band) {
    const int band_index = tile / (band * columns), within = tile % (band * columns);
    const int rows_left = rows - band_index * band, height = rows_left < band ? rows_left : band;
    const int column = within / height;
    return {band_index * band + within % height, band_index % 2 ? columns - 1 - column : column};
}

// As in BLAS, C is not read when beta is zero, so it may hold NaN.
__device__ __forceinline__ void store_one(const Problem<float> &problem, int row, int column, float product) {
    float *c = problem.c + row * problem.ldc + column;
    *c = problem.beta == 0 ? problem.alpha * product : fmaf(problem.beta, *c, problem.alpha * product);
}

// Stores four neighbours, the first in a column divisible by 4, leaving out those beyond the edges of C.
__device__ __forceinline__ void store_four(const Problem<float> &problem, int row, int column, float4 product) {
    if (row >= problem.m)
        return;
    float *c = problem.c + row * problem.ldc + column;
    if (column + 3 < problem.n && is_aligned(c, 16)) {
        const float alpha = problem.alpha, beta = problem.beta;
        float4 result = make_float4(alpha * product.x, alpha * product.y, alpha * product.z, alpha * product.w);
        if (beta != 0) {
            const float4 old = *reinterpret_cast<const float4 *>(c);
            result = make_float4(fmaf(beta, old.x, result.x), fmaf(beta, old.y, result.y), fmaf(beta, old.z, result.z),
                                 fmaf(beta, old.w, result.w));
        }
        *reinterpret_cast<float4 *>(c) = result;
        return;
    }
    const float values[] = {product.x, product.y, product.z, product.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (column + i < problem.n)
            store_one(problem, row, column + i, values[i]);
}

constexpr int scale_threads = 256;

// C = beta * C: all that is left of a product when k or alpha is zero.
template <typename T>
__global__ void __launch_bounds__(scale_threads) scale(const Problem<T> problem) {
    for (long long row = blockIdx.x; row < problem.m; row += gridDim.x)
        for (int column = threadIdx.x; column < problem.n; column += scale_threads) {
            T &entry = problem.c[row * problem.ldc + column];
            entry = static_cast<T>(problem.beta == 0 ? 0.0f : problem.beta * static_cast<float>(entry));
        }
}

constexpr int largest_dimension = 1 << 30;

// Checks the arguments and settles the empty cases, as BLAS does. Anything else goes to `method`.
template <typename T, typename Method>
cudaError_t run_product(Context &context, const Problem<T> &problem, Method method) {
    const auto in_range = [](int size) { return size >= 0 && size <= largest_dimension; };
    if (!in_range(problem.m) || !in_range(problem.n) || !in_range(problem.k) || problem.lda < problem.k ||
        problem.ldb < problem.n || problem.ldc < problem.n)
        return cudaErrorInvalidValue;
    context.last_method = GemmMethod::automatic;
    if (problem.m == 0 || problem.n == 0)
        return cudaSuccess;
    const bool only_scales = problem.k == 0 || problem.alpha == 0;
    if (!problem.c || (!only_scales && (!problem.a || !problem.b)))
        return cudaErrorInvalidValue;
    LATHE_TRY(context.prepare());
    if (only_scales)
        return launch(scale<T>, {static_cast<unsigned>(context.multiprocessors) * 8, scale_threads}, context, problem);
    return method(context, problem);
}

} // namespace lathe
