// Three ways to add up the parts of a tile that was cut along K (schedule.cuh). In each the order of the additions is
// fixed, so the bits are repeatable.
//
// The quickest is for the parts to run as one cluster, whose blocks send each other their sums through shared memory.
// But a cluster is small, and each of its blocks can then take only one part.
//
// In the other two, each warp leaves its part in the workspace, and no block waits for another. With tickets, whichever
// warp is the last of four to arrive adds those four up, and goes on up the tree. That needs no second launch, but each
// level is a round trip to L2 by fewer and fewer warps. So where there are many parts, a second kernel adds them up,
// with every multiprocessor.
#pragma once

#include "schedule.cuh"

namespace lathe {
namespace hopper {

// A "piece" is 16 rows by 16 columns of a tile, of which each thread of a warp holds this many accumulators.
constexpr int summed_values = 8, piece_columns = 16, piece_bytes = 32 * summed_values * sizeof(float);

// A warp of the summing kernel has the loads of a round in flight together.
constexpr int summing_warps = 16, round_parts = 5;

// A barrier for each consumer warp, on which the other blocks' pieces arrive.
using Inboxes = mbarrier[consumer_warps];

#if KAT_HOPPER
__device__ __forceinline__ void add_four(float *sums, float4 four) {
    sums[0] += four.x, sums[1] += four.y, sums[2] += four.z, sums[3] += four.w;
}

// The blocks take turns to own a warp's pieces. `room` is the ring's memory, which is free once all have multiplied. A
// warp with no rows in C need not call this, but must exit. store(left, sums) takes the piece `left` columns into the
// tile.
template <int Blocks, int Count, typename Store>
__device__ __forceinline__ void merge_in_cluster(int warp, Inboxes &inboxes, char *room, const float (&sums)[Count],
                                                 Store store) {
    constexpr int pieces = Count / summed_values;
    const unsigned parts = cluster::num_blocks() / Blocks, part = cluster::block_rank() / Blocks;
    const unsigned lane = threadIdx.x % 32, place_in_team = cluster::block_rank() % Blocks;
    char *mail = room + warp * (pieces + most_cluster_blocks - 1) * piece_bytes + lane * sizeof(float4);
    mbarrier &inbox = inboxes[warp];
    if (lane == 0) {
        inbox.init(1);
        fence_mbarrier_init();
    }
    __syncwarp();
    cluster::arrive_relaxed();
    cluster::wait();

    unsigned owner = 0, owned = 0;
    shared_address_t to = shared_address(mail) + part * piece_bytes;
#pragma unroll
    for (int i = 0; i < Count; i += summed_values) {
        const unsigned rank = owner * Blocks + place_in_team;
        send_to_block(rank, to, make_float4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]), inbox);
        send_to_block(rank, to + piece_bytes / 2, make_float4(sums[i + 4], sums[i + 5], sums[i + 6], sums[i + 7]),
                      inbox);
        owned += owner == part;
        if (++owner == parts) {
            owner = 0;
            to += parts * piece_bytes;
        }
    }
    if (lane == 0)
        inbox.arrive_expecting(owned * parts * piece_bytes);
    inbox.wait_without_deadline(0);

#pragma unroll 1
    for (unsigned piece = part; piece < pieces; piece += parts) {
        float total[summed_values] = {};
#pragma unroll 2
        for (unsigned sender = 0; sender < parts; sender++, mail += piece_bytes) {
            add_four(total, *reinterpret_cast<const float4 *>(mail));
            add_four(total + 4, *reinterpret_cast<const float4 *>(mail + piece_bytes / 2));
        }
        store(piece * piece_columns, total);
    }
}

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

    int part = blockIdx.x / Blocks - schedule.first_team(work.cut_stack);
#pragma unroll 1
    for (int span = 1; span < parts; span *= tree_fan_in) {
        const int first = part - part % (span * tree_fan_in);
        const int members = min(tree_fan_in, ceil_div(parts - first, span));
        if (members == 1 && schedule.merge == Merge::tickets)
            continue;

        float4 *mine = partial_sums_of(schedule, first_slot + part, warp, 2 * Count);
#pragma unroll
        for (int i = 0; i < Count; i += 4)
            __stcg(mine + i * 8, make_float4(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]));
        if (schedule.merge == Merge::second_kernel)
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
            for (int i = 0; i < Count; i += 4)
                add_four(sums + i, member < members ? __ldcg(theirs + i * 8) : float4{});
        }
        part = first;
    }
    return true;
}
#endif

// The work of the summing kernel. A crew of warps shares the parts of a piece.
struct Summing {
    Schedule schedule;
    Divisor team_blocks, row_pieces, crew_warps;
    int rows;
};

// `store(batch, top, left, sums)` takes a warp's piece, in the order of wgmma's accumulators.
template <typename Store>
__global__ void __launch_bounds__(summing_warps * 32, 2)
    sum_parts(const Summing job, const __grid_constant__ Store store) {
#if KAT_HOPPER
    __shared__ float crew_sums[summing_warps][summed_values][32];
    const Schedule &schedule = job.schedule;
    const int own_warp = threadIdx.x / 32, lane = threadIdx.x % 32, grid_warp = blockIdx.x * summing_warps + own_warp;
    const int piece = grid_warp / job.crew_warps, member = grid_warp - piece * job.crew_warps;
    const int row_of_pieces = piece / job.row_pieces, piece_in_row = piece - row_of_pieces * job.row_pieces;
    const int warp = row_of_pieces % consumer_warps, cut_tile = row_of_pieces / consumer_warps;
    const int cut_stack = cut_tile / job.team_blocks, rank = cut_tile - cut_stack * job.team_blocks;

    const int width = job.row_pieces * piece_columns;
    const TilePlace tile = schedule.place(schedule.whole_stacks + cut_stack, rank, job.team_blocks);
    const int top = tile.row * tile_rows + warp * warp_rows, left = tile.column * width + piece_in_row * piece_columns;
    const int first_slot = schedule.first_slot(cut_stack, rank, job.team_blocks);
    const int parts = top < job.rows ? schedule.parts(cut_stack) : 0;
    wait_for_previous_kernel();
    allow_next_kernel();

    float sums[summed_values] = {};
#pragma unroll 1
    for (int first = member; first < parts; first += round_parts * job.crew_warps) {
        float4 fours[round_parts][2];
#pragma unroll
        for (int i = 0; i < round_parts; i++) {
            const int part = first + i * job.crew_warps;
            const float4 *from = partial_sums_of(schedule, first_slot + part, warp, width) + piece_in_row * 64;
            fours[i][0] = part < parts ? __ldcg(from) : float4{};
            fours[i][1] = part < parts ? __ldcg(from + 32) : float4{};
        }
#pragma unroll
        for (int i = 0; i < 2 * round_parts; i++)
            add_four(sums + i % 2 * 4, fours[i / 2][i % 2]);
    }

    if (job.crew_warps > 1) {
#pragma unroll
        for (int i = 0; i < summed_values; i++)
            crew_sums[own_warp][i][lane] = sums[i];
        __syncthreads();
        if (member > 0)
            return;
        for (int other = 1; other < job.crew_warps; other++)
#pragma unroll
            for (int i = 0; i < summed_values; i++)
                sums[i] += crew_sums[own_warp + other][i][lane];
    }
    if (top < job.rows)
        store(tile.batch, top, left, sums);
#endif
}

// Follows a product's kernel, and launches nothing if that kernel finishes its own tiles.
template <typename Store>
cudaError_t launch_sum_parts(const Context &context, const Schedule &schedule, int team_blocks, int width, int rows,
                             const Store &store) {
    if (schedule.merge != Merge::second_kernel)
        return cudaSuccess;

    int crew_warps = 1;
    while (crew_warps < summing_warps && round_parts * crew_warps < schedule.parts(0))
        crew_warps *= 2;

    const Summing job = {schedule, Divisor(team_blocks), Divisor(width / piece_columns), Divisor(crew_warps), rows};
    const int pieces = schedule.cut_stacks * team_blocks * consumer_warps * job.row_pieces;
    const unsigned blocks = pieces * crew_warps / summing_warps;
    return launch(sum_parts<Store>, {blocks, summing_warps * 32, 0, true}, context, job, store);
}

inline size_t ticket_bytes(const DeviceTraits &device) {
    return sizeof(unsigned) * 2 * device.multiprocessors * consumer_warps;
}

// The deal's schedule with its memory: the context's tickets, and `partial_bytes` at `partial_sums`.
inline cudaError_t attach_memory(Context &context, const Deal &deal, char *partial_sums, Schedule &schedule) {
    schedule = deal.schedule;
    schedule.partial_sums = reinterpret_cast<float4 *>(partial_sums);
    if (schedule.cut_stacks == 0 || schedule.merge != Merge::tickets)
        return cudaSuccess;

    LATHE_TRY(context.tickets.reserve_zeros(ticket_bytes(context), context.stream));
    schedule.tickets = reinterpret_cast<unsigned *>(context.tickets.data());
    return cudaSuccess;
}

} // namespace hopper
} // namespace lathe
