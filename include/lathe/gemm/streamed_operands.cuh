// How the streamed product brings in its operands and splits them, without first reading a line to its end.
//
// A line's scale follows the largest value so far. It is set with room to spare, so it seldom changes after the first
// step; when it does, the sums so far are scaled down to match, as in an online softmax.
//
// The "wide" operand has 128 lines in a tile, and the "narrow" one has Width. TMA brings both in as they are, half a
// step at a time. The consumers split the wide one in their registers, where wgmma can take it. The narrow one must lie
// in shared memory, so a warpgroup of its own splits it into a second ring.
#pragma once

#include "operand_map.cuh"
#include "range_guard.cuh"
#include "schedule.cuh"

namespace lathe {
namespace streamed {

using namespace hopper;

constexpr int raw_depth = box_values<float>, step_depth = 2 * raw_depth, line_bytes = 128, split_stages = 2;
constexpr int threads = block_threads + warpgroup::size, splitter_warps = warpgroup::size / 32;

// What the consumers must know of the narrow operand's lines in a step.
template <int Width>
struct alignas(16) StepScales {
    float shrinkage[Width];          // the new scale over the old one
    float final_scales[Width];       // in a tile's last step; see LineScale
    bool has_shrunk[splitter_warps]; // whether any of a warp's lines has
};

template <int Width>
struct SharedMemory {
    static constexpr int split_bytes = 2 * Width * line_bytes, raw_bytes = (tile_rows + Width) * line_bytes;
    static constexpr int raw_stages = (224 * 1024 - split_stages * split_bytes) / raw_bytes;
    using RawPosition = typename ring<raw_stages>::position;

    char raw[raw_stages][raw_bytes];       // the wide operand, then the narrow one
    char split[split_stages][split_bytes]; // the narrow operand's high halves, then its low ones
    StepScales<Width> scales[split_stages];
    ring<raw_stages> raw_ring;
    ring<split_stages> split_ring;
};

struct Plan {
    OperandMap wide, narrow;
    Schedule schedule;
    bool is_b_wide; // the tiles are then those of C's transpose
};

#if KAT_HOPPER
// The scale of a line that several lanes share: those whose numbers differ only in the bits of `LaneBits`.
template <int LaneBits>
class RunningScale {
  public:
    // Adapts the scale to this lane's next values, and returns the new scale over the old one. All lanes call it.
    template <int Count>
    __device__ __forceinline__ float adapt(const float (&values)[Count]) {
        float largest[2] = {}; // fmaxf passes over NaN, which reaches C by itself
#pragma unroll
        for (int i = 0; i < Count; i += 2)
            largest[i / 2 % 2] = fmaxf(largest[i / 2 % 2], fmaxf(fabsf(values[i]), fabsf(values[i + 1])));
        const float top = agree(fmaxf(largest[0], largest[1]), [](float a, float b) { return fmaxf(a, b); });

        // The largest value goes to [2^13, 2^14), so the line may still grow fourfold.
        const int before = __float_as_int(scale);
        if (top * scale > 65000)
            scale = __int_as_float(((2u * 127 + 13) << 23) - (__float_as_uint(top) & 0x7f800000));
        return __int_as_float(max(0, __float_as_int(scale) - before + (127 << 23)));
    }

    template <int Count>
    __device__ __forceinline__ void note_smallest(const float *values) {
#pragma unroll
        for (int i = 0; i < Count; i += 2)
            smallest = __vimin3_u32(smallest, order_of(values[i]), order_of(values[i + 1]));
    }

    // See LineScale. All lanes call it.
    __device__ __forceinline__ float final_scale() const {
        const unsigned least = agree(smallest, [](unsigned a, unsigned b) { return min(a, b); });
        if (least == ~0u)
            return 0;

        const int exponent = 127 - (__float_as_int(scale) >> 23);
        if (exponent == 128 - 13)
            return LineScale::encode(exponent, LineScale::is_not_finite);
        const bool is_exact = __uint_as_float((least + 1) / 2) * scale >= 0x1p-13f;
        return LineScale::encode(exponent, is_exact ? LineScale::none : LineScale::has_tiny_values);
    }

    float scale = 0x1p126f;

  private:
    // Orders like the magnitude, but zero wraps round and is never the smallest.
    __device__ __forceinline__ static unsigned order_of(float value) {
        return __float_as_uint(value) * 2 - 1;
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

// Reads `Count` neighbours from first_k + k on, which have no bit in common, of the operand at `offset` in the raw
// ring. See operand_map.cuh for the two layouts. The swizzle is applied last, as one XOR: otherwise the compiler keeps
// every address in a register of its own.
template <bool Along, int Count>
__device__ __forceinline__ void read_raw(const char *raw, unsigned offset, unsigned line, unsigned first_k, unsigned k,
                                         float *values) {
    if constexpr (Along) {
        using Piece = std::conditional_t<Count == 4, float4, float2>;
        const unsigned first = offset + swizzle_128(line, first_k * sizeof(float));
        const Piece piece = *reinterpret_cast<const Piece *>(raw + (first ^ k * 4));
        memcpy(values, &piece, sizeof piece);
    } else {
        const unsigned first =
            offset + line / 32 * (raw_depth * line_bytes) + swizzle_128(first_k, line % 32 * sizeof(float));
#pragma unroll
        for (unsigned i = 0; i < Count; i++)
            values[i] = *reinterpret_cast<const float *>(raw + (first ^ (k + i) % 8 * 16) + (k + i) * line_bytes);
    }
}

// The two raw stages of a step, from their arrival until a warp has read them.
template <int Width>
struct RawStep {
    typename SharedMemory<Width>::RawPosition halves[2];

    __device__ __forceinline__ RawStep(SharedMemory<Width> &shared, typename SharedMemory<Width>::RawPosition &at) {
#pragma unroll
        for (auto &half : halves) {
            half = at;
            shared.raw_ring.wait(at);
            at.advance();
        }
    }

    __device__ __forceinline__ void release(SharedMemory<Width> &shared) const {
        __syncwarp();
        if (elect_one()) {
            shared.raw_ring.release(halves[0], 0);
            shared.raw_ring.release(halves[1], 0);
        }
    }
};

template <int Width>
__device__ __forceinline__ void produce(const Plan &plan, SharedMemory<Width> &shared) {
    typename SharedMemory<Width>::RawPosition at;
    for_each_work<1>(plan.schedule, [&](const Work &work) {
        const int k_end = (work.first_step + work.steps) * step_depth;
#pragma unroll 1
        for (int k = work.first_step * step_depth; k < k_end; k += raw_depth, at.advance()) {
            const StageLoader<float, tile_rows> wide(plan.wide, work.tile.row * tile_rows, work.tile.batch);
            const StageLoader<float, Width> narrow(plan.narrow, work.tile.column * Width, work.tile.batch);
            mbarrier &full = shared.raw_ring.acquire(at, wide.bytes() + narrow.bytes());
            const shared_address_t stage = shared_address(shared.raw[at.stage]);
            wide.load(stage, k, full);
            narrow.load(stage + tile_rows * line_bytes, k, full);
        }
    });
    shared.raw_ring.drain(at);
}

template <bool Along, int Width>
__device__ __forceinline__ void read_narrow(const SharedMemory<Width> &shared, const RawStep<Width> &raw, unsigned line,
                                            unsigned first_k, float (&values)[Width / 2]) {
#pragma unroll
    for (int i = 0; i < Width / 2; i += 4) {
        const unsigned stage = first_k + i < raw_depth ? raw.halves[0].stage : raw.halves[1].stage;
        read_raw<Along, 4>(shared.raw[0], stage * shared.raw_bytes + tile_rows * line_bytes, line, first_k % raw_depth,
                           i % raw_depth, values + i);
    }
}

// The splitter's role. A thread takes Width / 2 values of one line in each step.
template <int Width>
__device__ __forceinline__ void split_narrow(const Plan &plan, SharedMemory<Width> &shared) {
    constexpr int warp_lines = Width / splitter_warps;
    const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32 % splitter_warps, 0), lane = threadIdx.x % 32;
    const unsigned first_k = lane / warp_lines * (Width / 2);
    // With this order of lines, eight lanes meet no bank twice, either before the shuffle of columns or after it.
    const unsigned line = (warp * warp_lines + lane % warp_lines) ^ (lane & 2) << 2, place = shuffled_column(line);

    typename SharedMemory<Width>::RawPosition raw_at;
    ring<split_stages>::position at;
    for_each_work<1>(plan.schedule, [&](const Work &work) {
        const bool exists = work.tile.column * Width + line < plan.narrow.lines;
        RunningScale<32 - warp_lines> running;
#pragma unroll 1
        for (int steps_left = work.steps; steps_left > 0; steps_left--, at.advance()) {
            float values[Width / 2];
            const RawStep<Width> raw(shared, raw_at);
            if (plan.narrow.runs_along_memory)
                read_narrow<true>(shared, raw, line, first_k, values);
            else
                read_narrow<false>(shared, raw, line, first_k, values);
            const float shrinkage = running.adapt(values);
            raw.release(shared);

            const unsigned first_piece = at.stage * shared.split_bytes + swizzle_128(place, first_k * sizeof(__half));
            shared.split_ring.wait_until_free(at);
#pragma unroll
            for (int i = 0; i < Width / 2; i += 8) {
                running.template note_smallest<8>(values + i);
                unsigned high[4], low[4];
#pragma unroll
                for (int j = 0; j < 4; j++)
                    split_pair(values[i + 2 * j] * running.scale, values[i + 2 * j + 1] * running.scale, high[j],
                               low[j]);
                char *to = shared.split[0] + (first_piece ^ i * 2);
                *reinterpret_cast<uint4 *>(to) = make_uint4(high[0], high[1], high[2], high[3]);
                *reinterpret_cast<uint4 *>(to + Width * line_bytes) = make_uint4(low[0], low[1], low[2], low[3]);
            }

            StepScales<Width> &scales = shared.scales[at.stage];
            scales.shrinkage[line] = shrinkage;
            scales.has_shrunk[warp] = __any_sync(~0u, exists && shrinkage != 1);
            if (steps_left == 1) {
                const float final_scale = running.final_scale();
                scales.final_scales[line] = exists ? final_scale : 0;
            }

            fence_async_proxy();
            warpgroup::sync(1);
            if (warp == 0 && elect_one())
                shared.split_ring.publish(at);
        }
    });
}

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

    // Reads the next step, and makes its high halves. Returns the shrinkage of the two scales.
    template <int Width>
    __device__ __forceinline__ float2 make_highs(const Plan &plan, SharedMemory<Width> &shared,
                                                 typename SharedMemory<Width>::RawPosition &at, int warp) {
        const RawStep<Width> raw(shared, at);
        if (plan.wide.runs_along_memory)
            read<true>(shared, raw, warp);
        else
            read<false>(shared, raw, warp);
        const float2 shrinkage = make_float2(running[0].adapt(values[0]), running[1].adapt(values[1]));
        raw.release(shared);

        fill(high, [&](int, int, float x, float y, float scale) { return high_halves(x * scale, y * scale); });
        return shrinkage;
    }

    // The rest of the work, which can run beside the first products.
    __device__ __forceinline__ void make_lows() {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            wgmma::pin(values[row]);
            running[row].note_smallest<step_depth / 4>(values[row]);
        }
        fill(low, [&](int slice, int i, float x, float y, float scale) {
            return low_halves(x * scale, y * scale, high[slice][i]);
        });
    }

    // All lanes call it. A line beyond the operand holds garbage, and counts as zeros.
    __device__ __forceinline__ float2 final_scales(int lines_left) const {
        const float first = running[0].final_scale(), second = running[1].final_scale();
        return make_float2(lines_left > 0 ? first : 0, lines_left > 8 ? second : 0);
    }

    unsigned high[slices][4], low[slices][4];

  private:
    template <bool Along, int Width>
    __device__ __forceinline__ void read(const SharedMemory<Width> &shared, const RawStep<Width> &raw, int warp) {
#pragma unroll
        for (int row = 0; row < 2; row++)
#pragma unroll
            for (int k = 0; k < step_depth; k += 8)
                read_raw<Along, 2>(shared.raw[0], raw.halves[k / raw_depth].stage * shared.raw_bytes,
                                   wide_line(warp) + 8 * row, threadIdx.x % 4 * 2, k % raw_depth, values[row] + k / 4);
    }

    template <typename Make>
    __device__ __forceinline__ void fill(unsigned (&halves)[slices][4], Make make) {
#pragma unroll
        for (int slice = 0; slice < slices; slice++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float *pair = values[i % 2] + slice * 4 + i / 2 * 2;
                halves[slice][i] = make(slice, i, pair[0], pair[1], running[i % 2].scale);
            }
            wgmma::pin(halves[slice]);
        }
    }

    RunningScale<3> running[2];
    float values[2][step_depth / 4];
};
#endif

} // namespace streamed
} // namespace lathe
