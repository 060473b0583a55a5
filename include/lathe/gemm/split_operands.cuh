// The first pass of the split product: each FP32 value becomes two FP16 values, x * 2^-e = high + low * 2^-11.
//
// A "line" is a row of A or a column of B. Its exponent e puts its largest value in [2^14, 2^15), the top of FP16's
// range. The threads that share a line keep it in registers while they agree on e, so the input is read only once. The
// halves are written zero-padded and already in the order that wgmma wants in shared memory, so the second pass needs
// neither tensor maps nor edge tests, whatever the shape and alignment of the input.
#pragma once

#include "hopper.cuh"

#include <cuda_fp16.h>

namespace lathe {
namespace split {

using namespace hopper;

// A panel is 128 lines by 64 values of K, both halves: one operand's part of a stage.
constexpr int tile_size = 128, stage_depth = 64;
constexpr unsigned half_panel_bytes = tile_size * stage_depth * sizeof(__half), panel_bytes = 2 * half_panel_bytes;
constexpr float low_scale = 2048;

// A chunk is 8 values of K from one line: 16 bytes of each half.
constexpr int chunk_values = 8, panel_chunks = stage_depth / chunk_values;

// In B's panels the chunks of all lines lie side by side, the high halves and then the low ones.
constexpr unsigned b_low_offset = tile_size * 16, b_chunk_pitch = 2 * b_low_offset;

// What the second pass must know about a line.
struct LineRange {
    int exponent;
    // Zero if the split kept every value to FP32's precision. Otherwise a scaled entry of C smaller than this may have
    // lost more than one rounding's worth. NaN, which no entry passes, if the line holds Inf or NaN.
    float trusted_from;
};

struct Operand {
    char *panels;      // by tile, then by stage
    LineRange *ranges; // by line
    float *scales;     // by line: 2^exponent, or NaN if the line needs the care that `ranges` allows
};

// The workspace of one product.
struct Plan {
    int tile_rows, tile_columns, stages; // tile_rows is even, for the pairs of blocks
    Operand a, b;
    Repairs *repairs;
    unsigned *flag_counts; // by tile and consumer warp: how many entries it flagged
    unsigned long long
        *flags; // by tile and consumer thread: a bit for each accumulator, valid where the count is not 0
};

// wgmma gives a thread pairs of columns 8 apart. B's columns are shuffled within each 16 so that two such pairs are
// four neighbours in C, and make one 16-byte store. This is the place of a column of C in the panel.
__host__ __device__ constexpr int shuffled_column(int column) {
    return column / 16 * 16 + column / 2 % 2 * 8 + column / 4 % 4 * 2 + column % 2;
}

// The inverse, for accumulator `index` of a consumer thread.
__host__ __device__ constexpr int column_of(int thread, int index) {
    return index / 8 * 16 + thread % 4 * 4 + index / 4 % 2 * 2 + index % 2;
}

// A block takes 4 rows of A. A strip of 32 columns of B, wide enough for whole cache lines, takes a cluster of 8.
constexpr int block_rows = 4, strip_columns = 32, strip_blocks = strip_columns / block_rows;
constexpr int held_chunks = 4, most_split_threads = 1024;

#if KAT_HOPPER
// The largest and the smallest non-zero magnitude, as bits, which order like the values and put NaN on top.
struct Extremes {
    unsigned largest = 0;
    unsigned below_smallest = ~0u; // less one, so that zero wraps round and never wins

    __device__ __forceinline__ void take(const float (&chunk)[chunk_values]) {
#pragma unroll
        for (const float value : chunk) {
            const unsigned magnitude = __float_as_uint(value) & 0x7fffffff;
            largest = max(largest, magnitude);
            below_smallest = min(below_smallest, magnitude - 1);
        }
    }

    __device__ __forceinline__ LineRange range(int k) const {
        if (largest >= 0x7f800000)
            return {0, __int_as_float(0x7fc00000)};
        if (largest == 0)
            return {0, 0};
        const int top = ilogbf(__uint_as_float(largest)), bottom = ilogbf(__uint_as_float(below_smallest + 1));
        // Scaled values under 2^-13 reach FP16's subnormals and are off by up to 2^-36. Times a partner under 2^15, and
        // with the dropped product of the low halves, each costs under 2^-20, which is 2^-24 of 16.
        return {top - 14, top - bottom > 27 ? 16.0f * static_cast<float>(k) : 0.0f};
    }
};

// A thread's view of its line.
template <bool IsRow>
struct Line {
    const float *start;
    long long step;
    int length; // zero for a line of padding
    char *panels;
    int place; // in the panel

    __device__ __forceinline__ void read(int chunk, float (&values)[chunk_values]) const {
        const int k = chunk * chunk_values;
        const float *from = start + (IsRow ? k : k * step);
        if (IsRow && k + chunk_values <= length && is_aligned(start, 16)) {
            const float4 front = __ldg(reinterpret_cast<const float4 *>(from));
            const float4 back = __ldg(reinterpret_cast<const float4 *>(from) + 1);
            values[0] = front.x, values[1] = front.y, values[2] = front.z, values[3] = front.w;
            values[4] = back.x, values[5] = back.y, values[6] = back.z, values[7] = back.w;
            return;
        }
#pragma unroll
        for (int i = 0; i < chunk_values; i++)
            values[i] = k + i < length ? __ldg(from + (IsRow ? i : i * step)) : 0.0f;
    }

    __device__ __forceinline__ void write(int chunk, const float (&values)[chunk_values], int exponent) const {
        // 2^-exponent can exceed FP32's range, but its two halves cannot.
        const float first = __int_as_float((127 - exponent / 2) << 23);
        const float second = __int_as_float((127 - (exponent - exponent / 2)) << 23);
        alignas(16) __half2 high[chunk_values / 2], low[chunk_values / 2];
#pragma unroll
        for (int i = 0; i < chunk_values / 2; i++) {
            const float x = values[2 * i] * first * second, y = values[2 * i + 1] * first * second;
            high[i] = __floats2half2_rn(x, y);
            low[i] = __floats2half2_rn((x - __low2float(high[i])) * low_scale, (y - __high2float(high[i])) * low_scale);
        }
        // Either layout lets a warp write whole cache lines: its lanes run along K in A, and across columns in B.
        const int within = chunk % panel_chunks;
        char *to = panels + static_cast<size_t>(chunk / panel_chunks) * panel_bytes;
        to += IsRow ? swizzle_128(place, within * 16) : within * b_chunk_pitch + place * 16;
        *reinterpret_cast<uint4 *>(to + (IsRow ? half_panel_bytes : b_low_offset)) = *reinterpret_cast<uint4 *>(low);
        *reinterpret_cast<uint4 *>(to) = *reinterpret_cast<uint4 *>(high);
    }
};

// Combines the extremes that the threads of a line found. `board` has a slot for each line of the block, twice.
template <bool IsRow>
__device__ __forceinline__ Extremes agree(Extremes mine, int slot, unsigned (&board)[2][strip_columns]) {
    if (IsRow)
        mine = {__reduce_max_sync(~0u, mine.largest), __reduce_min_sync(~0u, mine.below_smallest)};
    if (!IsRow || threadIdx.x % 32 == 0) {
        atomicMax(&board[0][slot], mine.largest);
        atomicMin(&board[1][slot], mine.below_smallest);
    }
    if (!IsRow) {
        cluster::sync();
        // Merging into a board that others are reading is harmless: it only moves toward the common answer.
        if (threadIdx.x < strip_columns) {
#pragma unroll
            for (int rank = 0; rank < strip_blocks; rank++) {
                mine.largest = max(mine.largest, *cluster::map(&board[0][slot], rank));
                mine.below_smallest = min(mine.below_smallest, *cluster::map(&board[1][slot], rank));
            }
            atomicMax(&board[0][slot], mine.largest);
            atomicMin(&board[1][slot], mine.below_smallest);
        }
        cluster::arrive_relaxed();
    }
    __syncthreads();
    return {board[0][slot], board[1][slot]};
}

template <bool IsRow>
__device__ __forceinline__ void split_lines(const Problem<float> &problem, const Plan &plan, int block,
                                            unsigned (&board)[2][strip_columns]) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int slot = IsRow ? warp % block_rows : lane;
    const int index = IsRow ? block * block_rows + slot : block / strip_blocks * strip_columns + slot;
    const int first = IsRow ? warp / block_rows * 32 + lane : warp * strip_blocks + block % strip_blocks;
    const int stride = blockDim.x / block_rows, chunks = plan.stages * panel_chunks;
    const Operand &operand = IsRow ? plan.a : plan.b;
    const Line<IsRow> line = {IsRow ? problem.a + index * problem.lda : problem.b + index, problem.ldb,
                              index < (IsRow ? problem.m : problem.n) ? problem.k : 0,
                              operand.panels + static_cast<size_t>(index / tile_size) * plan.stages * panel_bytes,
                              IsRow ? index % tile_size : shuffled_column(index % tile_size)};

    // What does not fit in registers (K above 8192) is read twice.
    Extremes extremes;
    float held[held_chunks][chunk_values];
    for (int chunk = first + held_chunks * stride; chunk < chunks; chunk += stride) {
        line.read(chunk, held[0]);
        extremes.take(held[0]);
    }
#pragma unroll
    for (int i = 0; i < held_chunks; i++)
        line.read(first + i * stride, held[i]);
#pragma unroll
    for (int i = 0; i < held_chunks; i++)
        extremes.take(held[i]);

    const LineRange range = agree<IsRow>(extremes, slot, board).range(problem.k);
    if (first == 0) {
        const bool plain = range.trusted_from == 0 && abs(range.exponent) <= 63;
        operand.ranges[index] = range;
        operand.scales[index] = __int_as_float(plain ? (127 + range.exponent) << 23 : 0x7fc00000);
    }
#pragma unroll
    for (int i = 0; i < held_chunks; i++)
        if (first + i * stride < chunks)
            line.write(first + i * stride, held[i], range.exponent);
    for (int chunk = first + held_chunks * stride; chunk < chunks; chunk += stride) {
        line.read(chunk, held[0]);
        line.write(chunk, held[0], range.exponent);
    }
    if (!IsRow)
        cluster::wait(); // The other blocks may still be reading this one's board.
}
#endif

// The first blocks split B and the others A, each from its far end, so that the product starts on what L2 still holds.
template <int = 0>
__global__ void LATHE_CLUSTER(strip_blocks) __launch_bounds__(most_split_threads)
    split_operands(const Problem<float> problem, const Plan plan) {
#if KAT_HOPPER
    __shared__ unsigned board[2][strip_columns];
    if (threadIdx.x < strip_columns) {
        board[0][threadIdx.x] = Extremes().largest;
        board[1][threadIdx.x] = Extremes().below_smallest;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *plan.repairs = {};
    __syncthreads();
    allow_next_kernel();
    const int a_blocks = plan.tile_rows * (tile_size / block_rows), block = gridDim.x - 1 - blockIdx.x;
    if (block < a_blocks)
        split_lines<true>(problem, plan, block, board);
    else
        split_lines<false>(problem, plan, block - a_blocks, board);
#endif
}

} // namespace split
} // namespace lathe
