// How the streamed product brings in its operands, and splits the "narrow" one, which has Width lines in a tile.
//
// TMA brings both operands in as they are, half a step at a time. The consumers split the wide one (wide_operand.cuh).
// The narrow one must lie in shared memory, so a warpgroup of its own splits it into a second ring.
#pragma once

#include "wide_multiply.cuh"

namespace lathe {
namespace streamed {

using namespace hopper;

constexpr int split_stages = 2;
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
    static constexpr int raw_stages = (224 * 1024 - split_stages * split_bytes - sizeof(OutputSlots)) / raw_bytes;
    using RawPosition = typename ring<raw_stages>::position;

    char raw[raw_stages][raw_bytes];       // the wide operand, then the narrow one
    char split[split_stages][split_bytes]; // the narrow operand's high halves, then its low ones
    OutputSlots slots;
    StepScales<Width> scales[split_stages];
    ring<raw_stages> raw_ring;
    ring<split_stages> split_ring;
    Inboxes inboxes;
};

struct Plan : WidePlan {
    OperandMap narrow;
};

#if KAT_HOPPER
// Reads four neighbours from first_k + k on, which have no bit in common, of the operand at `offset` in the raw ring.
// See operand_map.cuh for the two layouts. The swizzle is applied last, as one XOR: otherwise the compiler keeps every
// address in a register of its own.
template <bool Along>
__device__ __forceinline__ void read_four(const char *raw, unsigned offset, unsigned line, unsigned first_k, unsigned k,
                                          float *values) {
    if constexpr (Along) {
        const unsigned first = offset + swizzle_128(line, first_k * sizeof(float));
        const float4 four = *reinterpret_cast<const float4 *>(raw + (first ^ k * 4));
        memcpy(values, &four, sizeof four);
    } else {
        const unsigned first =
            offset + line / 32 * (raw_depth * line_bytes) + swizzle_128(first_k, line % 32 * sizeof(float));
#pragma unroll
        for (unsigned i = 0; i < 4; i++)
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
__device__ __forceinline__ void produce(const Plan &plan, SharedMemory<Width> &shared, bool is_narrow) {
    const shared_address_t first = shared_address(shared.raw[0]) + (is_narrow ? tile_rows * line_bytes : 0);
    typename SharedMemory<Width>::RawPosition at;
    for_each_work<1>(plan.schedule, [&](const Work &work) {
        const StageLoader<float> loader(is_narrow ? plan.narrow : plan.wide,
                                        is_narrow ? work.tile.column : work.tile.row, work.tile.batch);
        const int k_end = (work.first_step + work.steps) * step_depth;
#pragma unroll 1
        for (int k = work.first_step * step_depth; k < k_end; k += raw_depth, at.advance()) {
            loader.load(shared.raw_ring, at, first + at.stage * shared.raw_bytes, k);
            __syncwarp();
        }
    });
    shared.raw_ring.drain(at);
}

template <bool Along, int Width, int Count>
__device__ __forceinline__ void read_narrow(const SharedMemory<Width> &shared, unsigned stage, unsigned line,
                                            unsigned first_k, float (&values)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i += 4)
        read_four<Along>(shared.raw[0], stage * shared.raw_bytes + tile_rows * line_bytes, line, first_k, i,
                         values + i);
}

// Splits neighbouring values of a line into the split ring. The first eight high halves go to `offset`.
template <int Width, int Count>
__device__ __forceinline__ void write_halves(SharedMemory<Width> &shared, unsigned offset, const float (&values)[Count],
                                             float scale) {
#pragma unroll
    for (int i = 0; i < Count; i += 8) {
        unsigned high[4], low[4];
#pragma unroll
        for (int j = 0; j < 4; j++)
            split_pair(values[i + 2 * j] * scale, values[i + 2 * j + 1] * scale, high[j], low[j]);
        char *to = shared.split[0] + (offset ^ i * 2);
        *reinterpret_cast<uint4 *>(to) = make_uint4(high[0], high[1], high[2], high[3]);
        *reinterpret_cast<uint4 *>(to + Width * line_bytes) = make_uint4(low[0], low[1], low[2], low[3]);
    }
}

// The splitter's role. It goes through a step in strips of up to 64 lines, of which a thread takes part of one line.
template <int Width>
__device__ __forceinline__ void split_narrow(const Plan &plan, SharedMemory<Width> &shared) {
    constexpr int strip_lines = Width < 64 ? Width : 64, strips = Width / strip_lines;
    constexpr int warp_lines = strip_lines / splitter_warps, thread_values = strip_lines / 2;
    const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32 % splitter_warps, 0), lane = threadIdx.x % 32;
    const unsigned first_k = lane / warp_lines * thread_values;
    // With this order of lines, eight lanes meet no bank twice, either before the shuffle of columns or after it.
    const unsigned first_line = (warp * warp_lines + lane % warp_lines) ^ (lane & 2) << 2;
    const unsigned first_piece = swizzle_128(shuffled_column(first_line), first_k * sizeof(__half));

    typename SharedMemory<Width>::RawPosition raw_at;
    ring<split_stages>::position at;
    for_each_work<1>(plan.schedule, [&](const Work &work) {
        const int lines_left = plan.narrow.lines - work.tile.column * Width - static_cast<int>(first_line);
        RunningScale<32 - warp_lines> running[strips];
#pragma unroll 1
        for (int steps_left = work.steps; steps_left > 0; steps_left--, at.advance()) {
            const RawStep<Width> raw(shared, raw_at);
            const unsigned raw_stage = first_k < raw_depth ? raw.halves[0].stage : raw.halves[1].stage;
            StepScales<Width> &scales = shared.scales[at.stage];
            bool has_shrunk = false;
#pragma unroll
            for (int strip = 0; strip < strips; strip++) {
                const unsigned line = first_line + strip * strip_lines;
                const bool exists = strip * strip_lines < lines_left;
                float values[thread_values];
                if (plan.narrow.runs_along_memory)
                    read_narrow<true>(shared, raw_stage, line, first_k % raw_depth, values);
                else
                    read_narrow<false>(shared, raw_stage, line, first_k % raw_depth, values);

                const float largest = running[strip].note(values);
                const bool must_shrink = __any_sync(~0u, exists && running[strip].overflows(largest));
                if (strip == strips - 1)
                    raw.release(shared);
                const float shrinkage = LATHE_RARELY(must_shrink) ? running[strip].adapt(largest) : 1;
                has_shrunk |= must_shrink;

                if (strip == 0)
                    shared.split_ring.wait_until_free(at);
                write_halves(shared, at.stage * shared.split_bytes + strip * strip_lines * line_bytes + first_piece,
                             values, running[strip].scale);
                scales.shrinkage[line] = shrinkage;
                if (steps_left == 1) {
                    const float final_scale = running[strip].final_scale();
                    scales.final_scales[line] = exists ? final_scale : 0;
                }
            }

            scales.has_shrunk[warp] = has_shrunk;
            fence_async_proxy();
            __syncwarp();
            if (elect_one())
                shared.split_ring.publish(at);
        }
    });
}
#endif

} // namespace streamed
} // namespace lathe
