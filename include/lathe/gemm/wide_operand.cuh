// How an operand is split as it is read, without first reading its lines to their end.
//
// A line's scale follows the largest value so far. It is set with room to spare, so it seldom changes after the first
// step; when it does, the sums so far are scaled down to match, as in an online softmax.
//
// The "wide" operand is the one with 128 lines in a tile. TMA brings it in as it is, and the consumers split it in
// their registers, where wgmma can take it. That costs about seven instructions a value, and these, not the tensor
// cores, limit the kernels. Comparisons and conversions run at half the rate of arithmetic, so they count double.
#pragma once

#include "operand_map.cuh"
#include "range_guard.cuh"

namespace lathe {
namespace hopper {

// A step is two boxes of raw values.
constexpr int raw_depth = box_values<float>, step_depth = 2 * raw_depth, line_bytes = 128;

#if KAT_HOPPER
// The scale of a line that several lanes share: those whose numbers differ only in the bits of `LaneBits`.
template <int LaneBits>
class RunningScale {
  public:
    // Takes note of this lane's next values, and returns the largest magnitude, or NaN.
    template <int Count>
    __device__ __forceinline__ float note(const float (&values)[Count]) {
        int largest = 0;
#pragma unroll
        for (int i = 0; i < Count; i += 2) {
            const int first = key_of(values[i]), second = key_of(values[i + 1]);
            largest = __vimax3_s32(largest, first, second);
            smallest = __vimin3_u32(smallest, first, second);
        }
        return __int_as_float(largest);
    }

    __device__ __forceinline__ bool overflows(float largest) const {
        return !(largest * scale <= 65000);
    }

    // Makes room for the lanes' largest values, and returns the new scale over the old one. All lanes call it.
    __device__ __forceinline__ float adapt(float largest) {
        const int top = agree(__float_as_int(largest), [](int a, int b) { return max(a, b); });
        if (!overflows(__int_as_float(top)))
            return 1;

        // The largest value goes to [2^13, 2^14), so the line may still grow fourfold.
        const int exponent = (top >> 23) - 127 + (top > 0x7f800000) - 13, before = __float_as_int(scale);
        const int after = min(before, (127 - exponent) << 23);
        scale = __int_as_float(after);
        return __int_as_float(max(0, after - before + (127 << 23)));
    }

    // See LineScale. All lanes call it.
    __device__ __forceinline__ float final_scale() const {
        const int least = agree(smallest, [](unsigned a, unsigned b) { return min(a, b); });
        const int exponent = 127 - (__float_as_int(scale) >> 23);
        if (least < 0)
            return 0;
        if (exponent == exponent_for_nan) // NaN reaches C by itself.
            return 1;
        if (exponent == exponent_for_infinity)
            return LineScale::encode(exponent, LineScale::is_not_finite);

        const bool is_exact = __int_as_float(least) * scale >= 0x1p-13f;
        return LineScale::encode(exponent, is_exact ? LineScale::none : LineScale::has_tiny_values);
    }

    float scale = 0x1p126f;

  private:
    static constexpr int exponent_for_infinity = 128 - 13, exponent_for_nan = exponent_for_infinity + 1;

    // The magnitude, less the smallest subnormal number. Its bits order like the magnitude, but those of zero are
    // negative: never the largest as signed numbers, and never the smallest as unsigned ones.
    __device__ __forceinline__ static int key_of(float value) {
        float key; // PTX, since -ftz=true would take the constant for zero.
        asm("{.reg .f32 size; abs.f32 size, %1; sub.rn.f32 %0, size, 0f00000001;}" : "=f"(key) : "f"(value));
        return __float_as_int(key);
    }

    template <typename T, typename Combine>
    __device__ __forceinline__ static T agree(T value, Combine combine) {
#pragma unroll
        for (int bit = 1; bit < 32; bit *= 2)
            if (LaneBits & bit)
                value = combine(value, __shfl_xor_sync(~0u, value, bit));
        return value;
    }

    unsigned smallest = ~0u;
};

// The line of a tile that a consumer thread takes first; its other is 8 further on. Any order of a warp's lines would
// do for wgmma, and this one lets it read them without bank conflicts.
__device__ __forceinline__ unsigned wide_line(int warp) {
    const unsigned group = threadIdx.x % 32 / 4;
    return warp * warp_rows + group % 4 * 2 + group / 4;
}

// A consumer thread's two lines of the wide operand. wgmma takes 16 values of K (a slice) as 4 registers.
class WideLines {
  public:
    static constexpr int slices = step_depth / 16;

    // Reads a step, whose two boxes lie at these offsets from `raw`. All lanes call it. See operand_map.cuh for the two
    // layouts.
    __device__ __forceinline__ void read(bool along, const char *raw, unsigned first, unsigned second, int warp) {
        if (along) {
            read_along(raw + first, warp, 0);
            read_along(raw + second, warp, raw_depth);
        } else {
            read_across(raw + first, warp, 0);
            read_across(raw + second, warp, raw_depth);
        }

        largest[0] = running[0].note(values[0]);
        largest[1] = running[1].note(values[1]);
        is_outgrown = __any_sync(~0u, running[0].overflows(largest[0]) | running[1].overflows(largest[1]));
    }

    __device__ __forceinline__ bool outgrows_scales() const { return is_outgrown; }

    // Fits the scales to the step's values, and returns the new ones over the old. All lanes call it.
    __device__ __forceinline__ float2 fit_scales() {
        return make_float2(running[0].adapt(largest[0]), running[1].adapt(largest[1]));
    }

    __device__ __forceinline__ void split() {
#pragma unroll
        for (int slice = 0; slice < slices; slice++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float *pair = values[i % 2] + slice * 4 + i / 2 * 2, scale = running[i % 2].scale;
                split_pair(pair[0] * scale, pair[1] * scale, high[slice][i], low[slice][i]);
            }
            wgmma::pin(high[slice]);
            wgmma::pin(low[slice]);
        }
    }

    // All lanes call it. A line beyond the operand holds garbage, and counts as zeros.
    __device__ __forceinline__ float2 final_scales(int lines_left) const {
        const float first = running[0].final_scale(), second = running[1].final_scale();
        return make_float2(lines_left > 0 ? first : 0, lines_left > 8 ? second : 0);
    }

    unsigned high[slices][4], low[slices][4];

  private:
    // In both layouts the swizzle leaves four addresses to work out, and the others are constant offsets from those.
    __device__ __forceinline__ void read_along(const char *box, int warp, int box_k) {
        const unsigned first = swizzle_128(wide_line(warp), threadIdx.x % 4 * sizeof(float2));
#pragma unroll
        for (int k = 0; k < raw_depth; k += 8)
#pragma unroll
            for (int row = 0; row < 2; row++) {
                const char *from = box + (first ^ k * sizeof(float)) + row * 8 * line_bytes;
                const float2 pair = *reinterpret_cast<const float2 *>(from);
                values[row][(box_k + k) / 4] = pair.x;
                values[row][(box_k + k) / 4 + 1] = pair.y;
            }
    }

    __device__ __forceinline__ void read_across(const char *box, int warp, int box_k) {
        const unsigned line = wide_line(warp);
        const unsigned first =
            line / 32 * (raw_depth * line_bytes) + swizzle_128(threadIdx.x % 4 * 2, line % 32 * sizeof(float));
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int row = i / 2, odd = i % 2;
            const char *from = box + (first ^ (row * 32 + odd * 16)) + odd * line_bytes;
#pragma unroll
            for (int k = 0; k < raw_depth; k += 8)
                values[row][(box_k + k) / 4 + odd] = *reinterpret_cast<const float *>(from + k * line_bytes);
        }
    }

    RunningScale<3> running[2];
    float values[2][step_depth / 4], largest[2];
    bool is_outgrown;
};
#endif

} // namespace hopper
} // namespace lathe
