// Two ways to add up the parts of a tile that was cut along K (schedule.cuh). In both, each warp leaves its part in the
// workspace, no block waits for another, and the order of the additions is fixed, so the bits are repeatable.
//
// With tickets, whichever warp is the last of four to arrive adds those four up, and goes on up the tree. That needs no
// second launch, but each level is a round trip to L2 by fewer and fewer warps. So where there are many parts, a second
// kernel adds them up, with every multiprocessor.
#pragma once

#include "schedule.cuh"

namespace lathe {
namespace hopper {

// A thread of the summing kernel takes this many accumulators, which are 16 columns of a tile.
constexpr int summed_values = 8, summing_warps = 16;

#if KAT_HOPPER
// Where a thread's first four accumulators lie. Its next four are 32 further on.
__device__ __forceinline__ float4 *partial_sums_of(const Schedule &schedule, int slot, int warp, int width) {
    return schedule.partial_sums + (slot * consumer_warps + warp) * (width * 4) + threadIdx.x % 32;
}

// Publishes this warp's writes. True for the last of `warps` warps to call it, which then sees the writes of all.
// The ticket wraps round to zero, ready for the next launch.
__device__ __forceinline__ bool is_last_to_arrive(unsigned *tickets, unsigned warps) {
    unsigned ticket = 0;
    __syncwarp();
    if (threadIdx.x % 32 == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(ticket)
                     : "l"(tickets), "r"(warps - 1)
                     : "memory");
    __syncwarp();
    return __shfl_sync(~0u, ticket, 0) == warps - 1;
}

// True if `sums` now holds the sum over all of K, for this warp to store. False if another warp or kernel will.
template <int Blocks, int Count>
__device__ __forceinline__ bool merge_parts(const Schedule &schedule, const Work &work, int warp,
                                            float (&sums)[Count]) {
    if (work.cut_stack < 0)
        return true;
    const int parts = schedule.parts(work.cut_stack);
    const int first_slot = schedule.first_slot(work.cut_stack, blockIdx.x % Blocks, Blocks);

    int part = blockIdx.x / Blocks - schedule.first_cluster(work.cut_stack);
#pragma unroll 1
    for (int span = 1; span < parts; span *= tree_fan_in) {
        const int first = part - part % (span * tree_fan_in);
        const int members = min(tree_fan_in, ceil_div(parts - first, span));
        if (members == 1 && schedule.tickets)
            continue;

        float4 *mine = partial_sums_of(schedule, first_slot + part, warp, 2 * Count);
#pragma unroll
        for (int i = 0; i < Count; i += 4)
            __stcg(mine + i * 8, make_float4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]));
        if (!schedule.tickets)
            return false;

        // A part is the second member of at most one group, so its ticket can be that group's.
        if (!is_last_to_arrive(schedule.tickets + (first_slot + first + span) * consumer_warps + warp, members))
            return false;

#pragma unroll
        for (float &sum : sums)
            sum = 0;
#pragma unroll(Count <= 32 ? tree_fan_in : 1)
        for (int member = 0; member < tree_fan_in; member++) {
            const float4 *theirs = partial_sums_of(schedule, first_slot + first + member * span, warp, 2 * Count);
#pragma unroll
            for (int i = 0; i < Count; i += 4) {
                const float4 four = member < members ? __ldcg(theirs + i * 8) : float4{};
                sums[i] += four.x, sums[i + 1] += four.y, sums[i + 2] += four.z, sums[i + 3] += four.w;
            }
        }
        part = first;
    }
    return true;
}
#endif

// The work of the summing kernel. A "piece" is 16 rows by 16 columns of a tile, and a team of warps shares its parts.
struct Summing {
    Schedule schedule;
    int cluster_blocks, width, rows, team_warps;
};

// `store(batch, top, left, sums)` takes a warp's piece, in the order of wgmma's accumulators.
template <typename Store>
__global__ void __launch_bounds__(summing_warps * 32, 2)
    sum_parts(const Summing job, const __grid_constant__ Store store) {
#if KAT_HOPPER
    __shared__ float team_sums[summing_warps][summed_values][32];
    const Schedule &schedule = job.schedule;
    const int own_warp = threadIdx.x / 32, lane = threadIdx.x % 32, member = own_warp % job.team_warps;
    const int piece = (blockIdx.x * summing_warps + own_warp) / job.team_warps, row_pieces = job.width / 16;
    const int warp = piece / row_pieces % consumer_warps, cut_tile = piece / row_pieces / consumer_warps;
    const int cut_stack = cut_tile / job.cluster_blocks, rank = cut_tile % job.cluster_blocks;

    const TilePlace tile = schedule.place(schedule.whole_stacks + cut_stack, rank, job.cluster_blocks);
    const int top = tile.row * tile_rows + warp * warp_rows, left = tile.column * job.width + piece % row_pieces * 16;
    const int first_slot = schedule.first_slot(cut_stack, rank, job.cluster_blocks);
    const int parts = top < job.rows ? schedule.parts(cut_stack) : 0;
    wait_for_previous_kernel();
    allow_next_kernel();

    // All the loads of a round are in flight together.
    constexpr int round_parts = 5;
    float sums[summed_values] = {};
#pragma unroll 1
    for (int first = member; first < parts; first += round_parts * job.team_warps) {
        float4 fours[round_parts][2];
#pragma unroll
        for (int i = 0; i < round_parts; i++) {
            const int part = first + i * job.team_warps;
            const float4 *from =
                partial_sums_of(schedule, first_slot + part, warp, job.width) + piece % row_pieces * 64;
            fours[i][0] = part < parts ? __ldcg(from) : float4{};
            fours[i][1] = part < parts ? __ldcg(from + 32) : float4{};
        }
#pragma unroll
        for (int i = 0; i < 2 * round_parts; i++) {
            const float4 four = fours[i / 2][i % 2];
            float *to = sums + i % 2 * 4;
            to[0] += four.x, to[1] += four.y, to[2] += four.z, to[3] += four.w;
        }
    }

    if (job.team_warps > 1) {
#pragma unroll
        for (int i = 0; i < summed_values; i++)
            team_sums[own_warp][i][lane] = sums[i];
        __syncthreads();
        if (member > 0)
            return;
        for (int other = 1; other < job.team_warps; other++)
#pragma unroll
            for (int i = 0; i < summed_values; i++)
                sums[i] += team_sums[own_warp + other][i][lane];
    }
    if (top < job.rows)
        store(tile.batch, top, left, sums);
#endif
}

// Follows a product's kernel, and launches nothing if that kernel finishes its own tiles.
template <typename Store>
cudaError_t launch_sum_parts(const Context &context, const Schedule &schedule, int cluster_blocks, int width, int rows,
                             const Store &store) {
    if (schedule.cut_stacks == 0 || schedule.tickets)
        return cudaSuccess;

    Summing job = {schedule, cluster_blocks, width, rows, 1};
    while (job.team_warps < summing_warps && 5 * job.team_warps < schedule.parts(0))
        job.team_warps *= 2;
    const int pieces = schedule.cut_stacks * cluster_blocks * consumer_warps * (width / 16);
    const unsigned blocks = pieces * job.team_warps / summing_warps;
    return launch(sum_parts<Store>, {blocks, summing_warps * 32, 0, true}, context, job, store);
}

inline size_t ticket_bytes(const Context &context) {
    return sizeof(unsigned) * 2 * context.multiprocessors * consumer_warps;
}

// The deal's schedule with its memory: the context's tickets, and `partial_bytes` at `partial_sums`.
inline cudaError_t attach_memory(Context &context, const Deal &deal, char *partial_sums, Schedule &schedule) {
    schedule = deal.schedule;
    schedule.partial_sums = reinterpret_cast<float4 *>(partial_sums);
    if (!deal.uses_tickets)
        return cudaSuccess;

    LATHE_TRY(context.tickets.reserve_zeros(ticket_bytes(context), context.stream));
    schedule.tickets = reinterpret_cast<unsigned *>(context.tickets.data());
    return cudaSuccess;
}

} // namespace hopper
} // namespace lathe
