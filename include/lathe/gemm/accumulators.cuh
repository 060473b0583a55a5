// How a warp's 16 rows of an FP32 tile get from its accumulators to C.
//
// wgmma gives a thread pairs of columns 8 apart. The kernels shuffle B's columns within each 16, so that two such pairs
// are four neighbours in C, and make one 16-byte store.
#pragma once

#include "hopper.cuh"

namespace lathe {
namespace hopper {

// The place that wgmma sees for a column of C.
__host__ __device__ constexpr int shuffled_column(int column) {
    return column / 16 * 16 + column / 2 % 2 * 8 + column / 4 % 4 * 2 + column % 2;
}

// The inverse, for accumulator `index` of a consumer thread.
__host__ __device__ constexpr int column_of(int thread, int index) {
    return index / 8 * 16 + thread % 4 * 4 + index / 4 % 2 * 2 + index % 2;
}

#if KAT_HOPPER
// Calls visit(index, pair) for every even index. It is for rare paths, whose code should be short. Registers can only
// be indexed by constants, so the loops always take the first, and rotate the arrays.
template <int Count, typename Visit>
__device__ __forceinline__ void for_each_pair(float (&sums)[Count], Visit visit) {
#pragma unroll 1
    for (int start = 0; start < Count; start += 8) {
        float2 pairs[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            pairs[i] = make_float2(sums[2 * i], sums[2 * i + 1]);
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
            float2 pair = pairs[0];
            visit(start + 2 * i, pair);
            pairs[0] = pairs[1], pairs[1] = pairs[2], pairs[2] = pairs[3], pairs[3] = pair;
        }

#pragma unroll
        for (int i = 0; i < Count - 8; i++)
            sums[i] = sums[i + 8];
#pragma unroll
        for (int i = 0; i < 4; i++) {
            sums[Count - 8 + 2 * i] = pairs[i].x;
            sums[Count - 7 + 2 * i] = pairs[i].y;
        }
    }
}

// Calls visit(down, across, front, back) for each four neighbours, with their distance from the thread's first entry.
template <int Count, typename Visit>
__device__ __forceinline__ void for_each_four(float (&sums)[Count], Visit visit) {
#pragma unroll
    for (int four = 0; four < Count / 4; four++) {
        float *first = sums + four / 2 * 8 + four % 2 * 2;
        float2 front = make_float2(first[0], first[1]), back = make_float2(first[4], first[5]);
        visit(four % 2 * 8, four / 2 * 16, front, back);
        first[0] = front.x, first[1] = front.y, first[4] = back.x, first[5] = back.y;
    }
}

// Whether an entry of C is just alpha times the product, plus any bias. That case has short code of its own.
template <typename T>
__device__ __forceinline__ bool is_plain(const Output<T> &output) {
    return !is_zero(output.alpha) && is_zero(output.beta) && output.activation == Activation::none;
}

// Whether a thread whose first entry is in `column` can store all of them four at a time.
template <int Count, typename T>
__device__ __forceinline__ bool stores_fours(const Output<T> &output, int column) {
    const int columns = output.columns - column;
    return output.takes_fours() && (columns % 4 == 0 || columns > column_of(0, Count - 1));
}

template <typename T, int Count>
__device__ __forceinline__ void store_plain_fours(const Output<T> &output, int row, int column, float (&sums)[Count]) {
    const int rows = output.rows - row, columns = output.columns - column;
    float4 bias[Count / 8] = {};
    if (output.bias) {
#pragma unroll
        for (int i = 0; i < Count / 8; i++)
            if (16 * i < columns)
                bias[i] = *reinterpret_cast<const float4 *>(output.bias + column + 16 * i);
    }

    float *to = output.c + row * output.pitch + column;
    for_each_four(sums, [&](int down, int across, float2 front, float2 back) {
        const float4 four = bias[across / 16];
        front = multiply_add(output.alpha, front, make_float2(four.x, four.y));
        back = multiply_add(output.alpha, back, make_float2(four.z, four.w));
        if (down < rows && across < columns)
            *reinterpret_cast<float4 *>(to + down * output.pitch + across) =
                make_float4(front.x, front.y, back.x, back.y);
    });
}

// Stores a thread's entries, the first of which is at (row, column), but for the pairs whose bit is set in `skipped`.
template <typename T, int Count>
__device__ __forceinline__ void store_accumulators(const Output<T> &output, int row, int column, float (&sums)[Count],
                                                   unsigned skipped = 0) {
    const int rows = output.rows - row, columns = output.columns - column;
    const bool takes_fours = stores_fours<Count>(output, column);
    const bool only_scales = is_zero(output.beta) && !output.bias && output.activation == Activation::none;
    if (LATHE_RARELY(skipped || (!takes_fours && !only_scales))) {
        for_each_pair(sums, [&](int index, float2 pair) {
            if (!(skipped >> index / 2 & 1))
                output.store_pair(row + wgmma::accumulator_row(0, index), column + column_of(0, index), pair);
        });
        return;
    }

    // Each step is a pass of its own, so that no load waits behind a store that might overlap it.
    const auto add = [&](auto scalar, const float *from, long long pitch) {
        for_each_four(sums, [&](int down, int across, float2 &front, float2 &back) {
            const bool exists = down < rows && across < columns;
            const float4 four = exists ? *reinterpret_cast<const float4 *>(from + down * pitch + across) : float4{};
            front = multiply_add(scalar, make_float2(four.x, four.y), front);
            back = multiply_add(scalar, make_float2(four.z, four.w), back);
        });
    };
    if (LATHE_RARELY(!is_one(output.alpha))) {
        for_each_four(sums, [&](int, int, float2 &front, float2 &back) {
            front = output.times_alpha(front);
            back = output.times_alpha(back);
        });
    }
    if (LATHE_RARELY(!only_scales)) {
        if (!is_zero(output.beta))
            add(output.beta, output.addend + row * output.addend_pitch + column, output.addend_pitch);
        if (output.bias)
            add(1.0f, output.bias + column, 0);
        activate_all(output.activation, sums);
    }

    float *to = output.c + row * output.pitch + column;
    if (LATHE_RARELY(!takes_fours)) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            if (wgmma::accumulator_row(0, i) < rows && column_of(0, i) < columns)
                to[wgmma::accumulator_row(0, i) * output.pitch + column_of(0, i)] = sums[i];
        return;
    }
    for_each_four(sums, [&](int down, int across, float2 front, float2 back) {
        if (down < rows && across < columns)
            *reinterpret_cast<float4 *>(to + down * output.pitch + across) =
                make_float4(front.x, front.y, back.x, back.y);
    });
}

// The compiler would make a branch of each of these conditions, and five times the code.
__device__ __forceinline__ void store_if(bool condition, float *to, float value) {
    asm volatile("{.reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.f32 [%1], %2;}" ::"r"(+condition), "l"(to),
                 "f"(value));
}

__device__ __forceinline__ float load_if(bool condition, const float *from) {
    float value = 0;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; @p ld.global.f32 %0, [%2];}"
                 : "+f"(value)
                 : "r"(+condition), "l"(from));
    return value;
}

// For a tile of C's transpose, whose first entry is at (row, column) of `matrix`: calls visit(sum, place, is_inside)
// for each entry. A warp's access then covers 8 neighbours in each of 4 rows.
template <typename Real, int Count, typename Visit>
__device__ __forceinline__ void for_each_transposed(const Output<float> &output, Real *matrix, long long pitch, int row,
                                                    int column, float (&sums)[Count], Visit visit) {
    const int rows = output.rows - row, columns = output.columns - column;
    const int first_rows = columns > 0 ? rows : 0, second_rows = columns > 8 ? rows : 0;
    Real *place = matrix + row * pitch + column;
#pragma unroll
    for (int i = 0; i < Count; i++) {
        if (wgmma::accumulator_row(0, i) != 0)
            continue;
        visit(sums[i], place, column_of(0, i) < first_rows);
        visit(sums[i | 2], place + 8, column_of(0, i) < second_rows);

        // Stepping takes a third of the instructions that multiplying each row by the pitch would.
        place += column_of(0, i) % 4 == 3 ? 13 * pitch : pitch;
        asm volatile("" : "+l"(place));
    }
}

__device__ __forceinline__ float bias_at(const Output<float> &output, int column) {
    return output.bias && column < output.columns ? output.bias[column] : 0;
}

template <int Count>
__device__ __forceinline__ void scale_and_add_bias(const Output<float> &output, int column, float (&sums)[Count]) {
    const float bias[] = {bias_at(output, column), bias_at(output, column + 8)};
#pragma unroll
    for (int i = 0; i < Count; i++)
        sums[i] = fmaf(output.alpha, sums[i], bias[wgmma::accumulator_row(0, i) / 8]);
}

template <int Count>
__device__ __forceinline__ void write_transposed(const Output<float> &output, int row, int column,
                                                 float (&sums)[Count]) {
    for_each_transposed(output, output.c, output.pitch, row, column, sums,
                        [](float sum, float *to, bool is_inside) { store_if(is_inside, to, sum); });
}

template <int Count>
__device__ __forceinline__ void store_plain_transposed(const Output<float> &output, int row, int column,
                                                       float (&sums)[Count]) {
    scale_and_add_bias(output, column, sums);
    write_transposed(output, row, column, sums);
}

template <int Count>
__device__ __forceinline__ void store_transposed(const Output<float> &output, int row, int column,
                                                 float (&sums)[Count]) {
    if (output.alpha == 0) {
#pragma unroll
        for (float &sum : sums)
            sum = 0;
    }
    scale_and_add_bias(output, column, sums);

    if (output.beta != 0)
        for_each_transposed(output, output.addend, output.addend_pitch, row, column, sums,
                            [&](float &sum, const float *from, bool is_inside) {
                                sum = fmaf(output.beta, load_if(is_inside, from), sum);
                            });
    activate_all(output.activation, sums);
    write_transposed(output, row, column, sums);
}
#endif

} // namespace hopper
} // namespace lathe
