// The first pass of the split product: each FP32 value becomes two FP16 values, x * 2^-e = high + low * 2^-11.
//
// A line's exponent e puts its largest value in [2^14, 2^15), the top of FP16's range. The threads that share a line
// keep it in registers while they agree on e, so the input is read only once. The halves are written zero-padded and
// already in the order that wgmma wants in shared memory, so the second pass needs neither tensor maps nor edge tests,
// whatever the shape and alignment of the input.
#pragma once

#include "partial_sums.cuh"
#include "range_guard.cuh"

namespace lathe {
namespace split {

using namespace hopper;

// A panel is 128 lines by 64 values of K, both halves: one operand's part of a stage.
constexpr int tile_size = 128, stage_depth = 64;
constexpr unsigned half_panel_bytes = tile_size * stage_depth * sizeof(__half), panel_bytes = 2 * half_panel_bytes;

// A chunk is 8 values of K from one line: 16 bytes of each half.
constexpr int chunk_values = 8, panel_chunks = stage_depth / chunk_values;

// Either of two layouts lets a warp write whole cache lines. Lines that run along memory become swizzled rows, all the
// high halves and then all the low ones. For lines that run across it, the chunks of all lines lie side by side.
constexpr unsigned across_low_offset = tile_size * 16, across_chunk_pitch = 2 * across_low_offset;

struct Operand {
    char *panels;     // by tile, then by stage
    float *scales;    // by line; see LineScale
    int tiles;        // of one matrix; even for A, for the pairs of blocks
    int matrices;     // 1 if the whole batch shares the operand
    bool is_shuffled; // its lines are the columns of the tiles; see accumulators.cuh

    // The number of a tile among those of all matrices.
    __device__ __forceinline__ size_t tile_index(int batch, int tile) const {
        return (matrices > 1 ? static_cast<size_t>(batch) * tiles : 0) + tile;
    }
};

// The workspace of one product.
struct Plan {
    Schedule schedule;
    Operand a, b;
    Repairs *repairs;
    unsigned *flag_counts; // by tile and consumer warp: how many pairs of entries it flagged
    unsigned *flags;       // by tile and consumer thread: a bit for each pair, valid where the count is not 0
};

// A block takes 4 lines that run along memory. Across it, whole cache lines need a strip of 32, which a cluster shares.
constexpr int block_lines = 4, strip_lines = 32, strip_blocks = strip_lines / block_lines;
constexpr int tile_blocks = tile_size / block_lines;
constexpr int held_chunks = 4, most_split_threads = 1024;
constexpr int held_values = most_split_threads / block_lines * held_chunks * chunk_values; // of a line

#if KAT_HOPPER
// ilogbf of a magnitude's bits. Under -ftz=true, ilogbf itself would take a subnormal value for zero.
__device__ __forceinline__ int exponent_of(unsigned magnitude) {
    return magnitude < 1 << 23 ? 31 - __clz(magnitude) - 149 : static_cast<int>(magnitude >> 23) - 127;
}

// The largest and the smallest non-zero magnitude, as bits, which order like the values and put NaN on top.
struct alignas(8) Extremes {
    unsigned largest;
    unsigned below_smallest; // less one, so that zero wraps round and never wins

    __device__ __forceinline__ void take(const float (&chunk)[chunk_values]) {
#pragma unroll
        for (const float value : chunk) {
            const unsigned magnitude = __float_as_uint(value) & 0x7fffffff;
            largest = max(largest, magnitude);
            below_smallest = min(below_smallest, magnitude - 1);
        }
    }

    __device__ __forceinline__ int exponent() const {
        return largest == 0 || largest >= 0x7f800000 ? 0 : exponent_of(largest) - 14;
    }

    __device__ __forceinline__ float final_scale() const {
        if (largest == 0)
            return 0;
        if (largest >= 0x7f800000)
            return LineScale::encode(0, LineScale::is_not_finite);
        const bool is_exact = exponent_of(below_smallest + 1) - exponent() >= -13;
        return LineScale::encode(exponent(), is_exact ? LineScale::none : LineScale::has_tiny_values);
    }
};

__device__ __forceinline__ Extremes no_extremes() {
    return {0, ~0u};
}

// A thread's view of its line. Its values are read as "first to evict", which leaves L2 to the panels.
template <typename T, bool Along>
struct Line {
    const Lines<T> &lines;
    int index;
    int length; // zero for a line of padding
    char *panels;
    int place; // in the panel

    __device__ __forceinline__ void read(int chunk, float (&values)[chunk_values]) const {
        const int k = chunk * chunk_values;
        if constexpr (is_complex<T>) {
#pragma unroll
            for (int i = 0; i < chunk_values; i += 2) {
                const float2 pair = k + i < length ? lines.pair_at(index, k + i) : float2{};
                values[i] = pair.x, values[i + 1] = pair.y;
            }
        } else {
            const float *from = lines.data + (Along ? index * lines.line_step + k : index + k * lines.k_step);
            if (Along && k + chunk_values <= length && is_aligned(from, 16)) {
                const float4 front = __ldcs(reinterpret_cast<const float4 *>(from));
                const float4 back = __ldcs(reinterpret_cast<const float4 *>(from) + 1);
                values[0] = front.x, values[1] = front.y, values[2] = front.z, values[3] = front.w;
                values[4] = back.x, values[5] = back.y, values[6] = back.z, values[7] = back.w;
                return;
            }
#pragma unroll
            for (int i = 0; i < chunk_values; i++)
                values[i] = k + i < length ? __ldcs(from + (Along ? i : i * lines.k_step)) : 0.0f;
        }
    }

    __device__ __forceinline__ void write(int chunk, const float (&values)[chunk_values], int exponent) const {
        // 2^-exponent can exceed FP32's range, but its two halves cannot.
        const float first = __int_as_float((127 - exponent / 2) << 23);
        const float second = __int_as_float((127 - (exponent - exponent / 2)) << 23);
        alignas(16) unsigned high[chunk_values / 2], low[chunk_values / 2];
#pragma unroll
        for (int i = 0; i < chunk_values / 2; i++)
            split_pair(values[2 * i] * first * second, values[2 * i + 1] * first * second, high[i], low[i]);

        const int within = chunk % panel_chunks;
        char *to = panels + static_cast<size_t>(chunk / panel_chunks) * panel_bytes;
        to += Along ? swizzle_128(place, within * 16) : within * across_chunk_pitch + place * 16;
        *reinterpret_cast<uint4 *>(to + (Along ? half_panel_bytes : across_low_offset)) =
            *reinterpret_cast<uint4 *>(low);
        *reinterpret_cast<uint4 *>(to) = *reinterpret_cast<uint4 *>(high);
    }
};

// Where the threads of a line pool the extremes that they found.
struct Board {
    alignas(16) Extremes lines[strip_lines];
    alignas(16) Extremes of_cluster[strip_blocks][strip_lines];
    mbarrier inbox;
};

// Every block of the cluster sends its board to every other.
__device__ __forceinline__ Extremes agree_in_cluster(int slot, Board &board) {
    constexpr unsigned pieces = sizeof board.lines / sizeof(float4);
    cluster::wait();
    if (threadIdx.x < strip_blocks * pieces) {
        const unsigned piece = threadIdx.x % pieces;
        const shared_address_t to = shared_address(board.of_cluster[cluster::block_rank()]) + piece * sizeof(float4);
        send_to_block(threadIdx.x / pieces, to, reinterpret_cast<const float4 *>(board.lines)[piece], board.inbox);
    }
    board.inbox.wait(0);

    Extremes all = no_extremes();
#pragma unroll
    for (const auto &lines : board.of_cluster) {
        all.largest = max(all.largest, lines[slot].largest);
        all.below_smallest = min(all.below_smallest, lines[slot].below_smallest);
    }
    return all;
}

template <bool Along>
__device__ __forceinline__ Extremes agree(Extremes mine, int slot, Board &board) {
    if (Along)
        mine = {__reduce_max_sync(~0u, mine.largest), __reduce_min_sync(~0u, mine.below_smallest)};
    if (!Along || threadIdx.x % 32 == 0) {
        atomicMax(&board.lines[slot].largest, mine.largest);
        atomicMin(&board.lines[slot].below_smallest, mine.below_smallest);
    }
    __syncthreads();
    return Along ? board.lines[slot] : agree_in_cluster(slot, board);
}

template <bool Along, typename T>
__device__ __forceinline__ void split_lines(const Lines<T> &lines, const Operand &operand, int stages, int block,
                                            Board &board) {
    if (!Along)
        cluster::arrive_relaxed(); // The inbox is ready.

    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int slot = Along ? warp % block_lines : lane;
    const int first = Along ? warp / block_lines * 32 + lane : warp * strip_blocks + block % strip_blocks;
    const int stride = blockDim.x / block_lines, chunks = stages * panel_chunks;

    const int tile = block / tile_blocks, tile_block = block % tile_blocks;
    const int within = slot + (Along ? tile_block * block_lines : tile_block / strip_blocks * strip_lines);
    const int index = tile % operand.tiles * tile_size + within;
    const Line<T, Along> line = {lines, index, index < lines.count ? lines.length : 0,
                                 operand.panels + static_cast<size_t>(tile) * stages * panel_bytes,
                                 operand.is_shuffled ? shuffled_column(within) : within};

    // What does not fit in registers (K above 8192) is read twice.
    Extremes extremes = no_extremes();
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

    extremes = agree<Along>(extremes, slot, board);
    const int exponent = extremes.exponent();
    if (first == 0)
        operand.scales[static_cast<size_t>(tile) * tile_size + within] = extremes.final_scale();

#pragma unroll
    for (int i = 0; i < held_chunks; i++)
        if (first + i * stride < chunks)
            line.write(first + i * stride, held[i], exponent);
    for (int chunk = first + held_chunks * stride; chunk < chunks; chunk += stride) {
        line.read(chunk, held[0]);
        line.write(chunk, held[0], exponent);
    }
}
#endif

// The first blocks split B and the others A, each from its far end, so that the product starts on what L2 still holds.
template <typename T>
__global__ void __launch_bounds__(most_split_threads) split_operands(const Problem<T> problem, const Plan plan) {
#if KAT_HOPPER
    __shared__ Board board;
    if (threadIdx.x < strip_lines)
        board.lines[threadIdx.x] = no_extremes();
    if (threadIdx.x == 0) {
        board.inbox.init(1);
        board.inbox.arrive_expecting(sizeof board.of_cluster);
        fence_mbarrier_init();
    }
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *plan.repairs = {};

    const int a_blocks = plan.a.matrices * plan.a.tiles * tile_blocks, reversed = gridDim.x - 1 - blockIdx.x;
    const bool is_b = reversed >= a_blocks;
    const Operand operand = is_b ? plan.b : plan.a;
    const int block = is_b ? reversed - a_blocks : reversed, batch = block / tile_blocks / operand.tiles;
    const Lines<T> lines = is_b ? lines_of_b(problem, batch) : lines_of_a(problem, batch);
    if (lines.runs_along_memory)
        split_lines<true>(lines, operand, plan.schedule.steps, block, board);
    else
        split_lines<false>(lines, operand, plan.schedule.steps, block, board);
#endif
}

} // namespace split
} // namespace lathe
