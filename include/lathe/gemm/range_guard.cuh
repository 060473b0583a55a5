// FP32 values as pairs of FP16 values, and the guard that notices when FP16's range was not enough.
//
// Each line (a row of A or a column of B) is scaled by a power of two that puts its largest value near the top of
// FP16's range. A scaled value is then high + low * 2^-11, to 23 bits, unless it is under 2^-13 and reaches FP16's
// subnormals. That costs up to 2^-36. Times a partner under 2^16, and with the dropped product of the low halves, a
// term loses under 2^-19, which is one FP32 rounding of 32. So a sum of k terms can be trusted if it is at least 32k.
#pragma once

#include "accumulators.cuh"

#include <cuda_fp16.h>

namespace lathe {
namespace hopper {

constexpr float low_scale = 2048, trusted_for_each_term = 32;
constexpr int shortest_run = 16; // one wgmma

// A tile that goes back to the ordinary cores is summed in runs too, since one long FP32 sum would err far more.
constexpr int repair_run = 128;

// The most terms that the tensor cores may add up before the sum is promoted. They truncate as they add, which on
// values of one sign is a bias of 2e-7 over 64 terms, 9e-8 over 32 and 4e-8 over 16. An FP32 product's own roundings
// outweigh that only if its sums are long. They are not where K is short, or where C is so small that any fast product
// cuts K into parts.
template <typename T>
int longest_run(const Problem<T> &problem) {
    constexpr double most_entries_of_small_c = 4e6, resident_blocks = 264, fewest_terms_for_32 = 33;
    const double k = 1.0 * problem.k * reals<T>;
    const double tiles = 1.0 * problem.batches * ceil_div(problem.m, 128) * ceil_div(problem.n, 128);

    // Such a product errs like one sum of k / parts^2 + parts terms, which is least at the cube root.
    const double parts = fmin(fmax(1, resident_blocks / tiles), cbrt(2 * k));
    if (k / (parts * parts) + parts < fewest_terms_for_32)
        return shortest_run;
    return k < 256 || 1.0 * problem.batches * problem.m * problem.n <= most_entries_of_small_c ? 32 : 64;
}

#if KAT_HOPPER
// The two halves of two scaled values.
__device__ __forceinline__ unsigned high_halves(float x, float y) {
    const __half2 highs = __floats2half2_rn(x, y);
    return reinterpret_cast<const unsigned &>(highs);
}

__device__ __forceinline__ unsigned low_halves(float x, float y, unsigned high) {
    const __half2 highs = reinterpret_cast<const __half2 &>(high);
    return high_halves((x - __low2float(highs)) * low_scale, (y - __high2float(highs)) * low_scale);
}

__device__ __forceinline__ void split_pair(float x, float y, unsigned &high, unsigned &low) {
    high = high_halves(x, y);
    low = low_halves(x, y, high);
}

// total + cross * 2^-11, with 3e-8 of the tensor cores' bias given back. That is just under half a unit in the last
// place, so it only tips the rounding of a sum that was inexact. Any more would spoil exact sums, which have no bias.
__device__ __forceinline__ float add_cross_and_bias(float total, float cross) {
    constexpr float bias = 0x1.fp-26f;
    const float sum = fmaf(cross, 1 / low_scale, total), rounded_off = fmaf(cross, 1 / low_scale, total - sum);
    return sum + fmaf(sum, bias, rounded_off);
}

// What undoes a line's scaling, in 32 bits. For an ordinary line it is just the factor, 2^exponent, or 0 if the line is
// all zeros. A line that needs care has a NaN, whose payload says why.
class LineScale {
  public:
    enum Flaw { none = 0, has_tiny_values = 1 << 10, is_not_finite = 1 << 11 };

    __device__ __forceinline__ static float encode(int exponent, Flaw flaw) {
        if (flaw == none && abs(exponent) <= 63) // The product of two such factors is still a normal number.
            return __int_as_float((127 + exponent) << 23);
        return __int_as_float(0x7fc00000 | flaw | (exponent + 512));
    }

    __device__ __forceinline__ explicit LineScale(float code) : bits(__float_as_int(code)) {}

    __device__ __forceinline__ int exponent() const { return needs_care() ? bits % 1024 - 512 : (bits >> 23) - 127; }

    // A scaled entry must reach the sum of this for its row and its column. Nothing reaches NaN.
    __device__ __forceinline__ float trusted_from(int terms) const {
        if (bits == 0)
            return -INFINITY;
        if (bits & is_not_finite)
            return NAN;
        return bits & has_tiny_values ? trusted_for_each_term * static_cast<float>(terms) : 0;
    }

  private:
    __device__ __forceinline__ bool needs_care() const { return bits >= 0x7fc00000; }

    int bits;
};

// Undoes the scaling of a thread's entries, of which `rows` by `columns`, counted from its first, lie inside C.
// `column_scales` also starts at its first. Returns a bit for each pair of entries that cannot be trusted.
template <int Count>
__device__ __forceinline__ unsigned unscale(float (&sums)[Count], float2 row_scales, const float *column_scales,
                                            int rows, int columns, int terms) {
    float4 fours[Count / 8];
    float any_nan = row_scales.x + row_scales.y;
#pragma unroll
    for (int i = 0; i < Count / 8; i++) {
        fours[i] = *reinterpret_cast<const float4 *>(column_scales + 16 * i);
        any_nan += (fours[i].x + fours[i].y) + (fours[i].z + fours[i].w);
    }

    unsigned flags = 0;
    if (LATHE_RARELY(isnan(any_nan))) {
        const auto unscale_one = [&](int index, float &entry) {
            const int row = wgmma::accumulator_row(0, index), column = column_of(0, index);
            const LineScale a(row ? row_scales.y : row_scales.x), b(column_scales[column]);
            if (row < rows && column < columns && !(fabsf(entry) >= a.trusted_from(terms) + b.trusted_from(terms)))
                flags |= 1u << index / 2;
            // Both scales are undone at once, in FP64's range, lest the first alone overflow or underflow.
            entry = static_cast<float>(entry * __hiloint2double((1023 + a.exponent() + b.exponent()) << 20, 0));
        };
        for_each_pair(sums, [&](int index, float2 &pair) {
            unscale_one(index, pair.x);
            unscale_one(index + 1, pair.y);
        });
    } else {
        for_each_four(sums, [&](int down, int across, float2 &front, float2 &back) {
            const float scale = down ? row_scales.y : row_scales.x;
            const float4 four = fours[across / 16];
            front = make_float2(front.x * (scale * four.x), front.y * (scale * four.y));
            back = make_float2(back.x * (scale * four.z), back.y * (scale * four.w));
        });
    }
    return flags;
}

// A pair of neighbouring entries, summed over part of K by a whole warp. FP64 costs nothing beside the reads.
template <typename T>
__device__ __forceinline__ float2 exact_pair(const Lines<T> &rows, const Lines<T> &columns, int row, int column,
                                             int k_begin, int k_end) {
    const int neighbour = min(column + 1, columns.count - 1);
    double first = 0, second = 0;
#pragma unroll 8
    for (int k = k_begin + threadIdx.x % 32; k < k_end; k += 32) {
        const double factor = rows.at(row, k);
        first = fma(factor, static_cast<double>(columns.at(column, k)), first);
        second = fma(factor, static_cast<double>(columns.at(neighbour, k)), second);
    }

    for (int distance = 16; distance; distance /= 2) {
        first += __shfl_xor_sync(~0u, first, distance);
        second += __shfl_xor_sync(~0u, second, distance);
    }
    return make_float2(first, second);
}
#endif

} // namespace hopper
} // namespace lathe
