// A matrix product as its caller states it and as its kernels see it, and the order in which they visit its tiles.
#pragma once

#include "../context.cuh"

#include <type_traits>

namespace lathe {

enum class Op { none, transpose, conjugate_transpose };
enum class Activation { none, relu, gelu }; // GELU in its tanh form

// Complex values are float2, which is also cuComplex.
template <typename T>
constexpr bool is_complex = std::is_same<T, float2>::value;

// How many real numbers an element holds.
template <typename T>
constexpr int reals = is_complex<T> ? 2 : 1;

// C = activation(alpha * op_a(A) * op_b(B) + beta * C + bias), for each matrix of a batch. All are row-major, with rows
// lda, ldb and ldc elements apart. op_a(A) is m by k, and op_b(B) is k by n.
template <typename T>
struct Problem {
    using Scalar = std::conditional_t<is_complex<T>, float2, float>;

    int m, n, k;
    Scalar alpha;
    const T *a;
    long long lda;
    const T *b;
    long long ldb;
    Scalar beta;
    T *c;
    long long ldc;

    Op op_a = Op::none, op_b = Op::none;

    // Strides are the elements between the matrices of a batch. With 0, they all share one input.
    int batches = 1;
    long long stride_a = 0, stride_b = 0, stride_c = 0;

    // If given, beta multiplies this matrix, and C is only written.
    const T *addend = nullptr;
    long long ld_addend = 0, stride_addend = 0;

    // For real types only. The bias has a value for each column of C.
    const T *bias = nullptr;
    long long stride_bias = 0;
    Activation activation = Activation::none;

    // If given, these are read on the device in place of alpha and beta.
    const Scalar *device_alpha = nullptr, *device_beta = nullptr;
};

// An operand as lines that run along K: the rows of op_a(A), or the columns of op_b(B). Seen this way, the two operands
// are alike, and a transpose only exchanges two steps.
//
// A complex product is a real one of twice the width and depth. With real and imaginary parts side by side in A and C,
// each value x + iy of B stands for the block [x y; -y x].
template <typename T>
struct Lines {
    const T *data;
    long long line_step, k_step; // in elements
    int count, length;           // in real numbers
    bool runs_along_memory, is_b, is_conjugate;

    // The real numbers at k, which is even, and k + 1 of a complex line.
    __device__ __forceinline__ float2 pair_at(int line, int k) const {
        float2 value = data[(is_b ? line / 2 : line) * line_step + k / 2 * k_step];
        if (is_conjugate)
            value.y = -value.y;
        if (!is_b)
            return value;
        return line % 2 ? make_float2(value.y, value.x) : make_float2(value.x, -value.y);
    }

    __device__ __forceinline__ float at(int line, int k) const {
        if constexpr (is_complex<T>) {
            const float2 pair = pair_at(line, k);
            return k % 2 ? pair.y : pair.x;
        } else {
            return data[line * line_step + k * k_step];
        }
    }
};

template <typename T>
__host__ __device__ __forceinline__ Lines<T> lines_of_a(const Problem<T> &problem, int batch = 0) {
    const bool along = problem.op_a == Op::none;
    return {problem.a + batch * problem.stride_a,
            along ? problem.lda : 1,
            along ? 1 : problem.lda,
            problem.m,
            problem.k * reals<T>,
            along,
            false,
            problem.op_a == Op::conjugate_transpose};
}

template <typename T>
__host__ __device__ __forceinline__ Lines<T> lines_of_b(const Problem<T> &problem, int batch = 0) {
    const bool along = problem.op_b != Op::none;
    return {problem.b + batch * problem.stride_b,
            along ? problem.ldb : 1,
            along ? 1 : problem.ldb,
            problem.n * reals<T>,
            problem.k * reals<T>,
            along,
            true,
            problem.op_b == Op::conjugate_transpose};
}

// One of the two operands, with the stride of its batch.
template <typename T>
struct Side {
    Lines<T> lines;
    long long stride;
};

template <typename T>
Side<T> side_of(const Problem<T> &problem, bool is_b) {
    if (is_b)
        return {lines_of_b(problem), problem.stride_b};
    return {lines_of_a(problem), problem.stride_a};
}

// Whether C is laid out for 16-byte stores.
template <typename T>
bool rows_take_fours(const Problem<T> &problem) {
    const long long stride = problem.batches > 1 ? problem.stride_c : 0;
    return is_aligned(problem.c, 16) && (problem.ldc | stride) * sizeof(T) % 16 == 0;
}

// The time to move each matrix once.
template <typename T>
double memory_microseconds(const DeviceTraits &device, const Problem<T> &problem) {
    const double inputs =
        (problem.stride_a ? problem.batches : 1.0) * problem.m + (problem.stride_b ? problem.batches : 1.0) * problem.n;
    const double elements = inputs * problem.k + 1.0 * problem.batches * problem.m * problem.n;
    return elements * sizeof(T) / device.bytes_a_microsecond;
}

// How much of a split product the range guard took away from the tensor cores.
struct Repairs {
    unsigned long long entries; // real numbers of C recomputed from the FP32 inputs, which happens in pairs
    unsigned long long tiles;   // 128 by 128 tiles with so many of them that the whole tile went to the ordinary cores
};

struct TilePlace {
    int row, column, batch;
};

// Tiles that run at the same time should form a square, whose rows of A and columns of B they share through L2. So go
// down a band of `band` rows before moving right, and take every other band backwards, which starts where B is warm.
template <typename Count>
__host__ __device__ TilePlace place_tile(int index, int columns, Count matrix_tiles, Count band_tiles, Count band,
                                         Count last_band) {
    const int batch = index / matrix_tiles, tile = index - batch * matrix_tiles;
    const int band_index = tile / band_tiles, within = tile - band_index * band_tiles;
    const Count height = (band_index + 1) * band_tiles > matrix_tiles ? last_band : band;
    const int column = within / height;
    return {band_index * band + within - column * height, band_index % 2 ? columns - 1 - column : column, batch};
}

__host__ __device__ inline TilePlace place_tile(int index, int rows, int columns, int band) {
    return place_tile(index, columns, rows * columns, band * columns, band, rows % band);
}

} // namespace lathe
