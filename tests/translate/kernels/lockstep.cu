/* Kernels that rely on the lockstep of a warp's lanes, with no volatile or __syncwarp. Their grids have one or two
 * blocks, so gridDim.x stands for a number that only the launch gives. */
#include "check.cuh"

template <unsigned Distance>
__device__ void halve(unsigned *sums, unsigned t, unsigned *total) {
    if (Distance > 16)
        __syncthreads();
    if (t >= Distance)
        return;

    sums[t] += sums[t + Distance];
    if constexpr (Distance > 1)
        halve<Distance / 2>(sums, t, total);
    else
        *total = sums[0];
}

KERNEL(tree_whose_last_warp_has_no_barriers, 2, 128, 1, 1) {
    __shared__ unsigned sums[128];
    sums[t] = t * t;
    halve<64>(sums, t, &scratch[blockIdx.x]);
    CHECK(t != 0 || scratch[blockIdx.x] == 127 * 128 * 255 / 6);
}

KERNEL(steps_that_a_compiler_would_merge, 1, 64, 1, 1) {
    __shared__ unsigned sums[64];
    sums[t] = t;
    __syncthreads();
    if (t < 32)
        for (unsigned distance = 32; distance; distance /= 2)
            sums[t] += sums[t + distance];
    CHECK(t != 0 || sums[0] == 63 * 32);
}

KERNEL(scan_over_a_width_that_is_not_known, 1, 64, 1, 1, 256) {
    extern __shared__ unsigned running[];
    running[t] = 1;
    for (unsigned distance = 1; distance < 32 * gridDim.x; distance *= 2)
        if (t % 32 >= distance)
            running[t] += running[t - distance];
    CHECK(running[t] == t % 32 + 1);
}

KERNEL(transpose_within_each_warp, 1, 8, 4, 2) {
    __shared__ unsigned short tiles[2][32];
    tiles[threadIdx.z][threadIdx.y * 8 + threadIdx.x] = t;
    CHECK(tiles[threadIdx.z][threadIdx.x * 4 + threadIdx.y] == 32 * threadIdx.z + threadIdx.x * 4 + threadIdx.y);
}

KERNEL(rotation_by_a_distance_that_is_not_known, 1, 32, 1, 1) {
    __shared__ unsigned ring[32];
    ring[t] = t;
    __syncthreads();
    ring[t] = ring[(t + 31 * gridDim.x) % 32];
    __syncthreads();
    CHECK(ring[t] == (t + 31) % 32);
}

KERNEL(one_lane_reads_what_all_wrote_to_global_memory, 1, 64, 1, 1) {
    unsigned char *bytes = (unsigned char *)scratch;
    for (unsigned i = t; i < 24 * gridDim.x; i += blockDim.x)
        bytes[i] = i;

    unsigned sum = 0;
    for (unsigned i = 0; t == 0 && i < 24 * gridDim.x; i++)
        sum += bytes[i];
    CHECK(t != 0 || sum == 23 * 12);
}

KERNEL(indices_that_come_from_data, 1, 32, 1, 1) {
    __shared__ unsigned board[32];
    scratch[t] = 31 - t;
    __syncthreads();
    board[t] = 3 * t;
    CHECK(board[scratch[t]] == 3 * (31 - t));
}

KERNEL(partner_in_global_memory_that_a_parameter_picks, 1, 32, 1, 1) {
    scratch[t] = t + 1;
    CHECK(scratch[t ^ (31 * gridDim.x)] == 32 - t);
}

KERNEL(shift_in_global_memory_by_a_parameter, 1, 32, 1, 1) {
    scratch[t] = t + 1;
    CHECK(t != 0 || scratch[t + 20 * gridDim.x] == 21);
}

KERNEL(load_before_the_store_of_another_lane, 1, 32, 1, 1) {
    scratch[t] = t;
    __syncthreads();
    scratch[t] = scratch[t ^ (31 * gridDim.x)];
    __syncthreads();
    CHECK(scratch[t] == 31 - t);
}

KERNEL(store_over_the_store_of_another_lane, 1, 32, 1, 1) {
    scratch[t] = 1;
    scratch[t ^ (31 * gridDim.x)] = 2;
    __syncthreads();
    CHECK(scratch[t] == 2);
}

KERNEL(indices_into_global_memory_that_come_from_data, 1, 32, 1, 1) {
    scratch[32 + t] = 31 - t;
    __syncthreads();
    scratch[t] = 3 * t;
    CHECK(scratch[scratch[32 + t] * gridDim.x] == 3 * (31 - t));
}

KERNEL(exchange_for_one_value_of_a_parameter, 1, 32, 1, 1) {
    __shared__ unsigned board[32];
    board[t] = 0;
    __syncthreads();
    board[t] = t + 1;
    CHECK(board[gridDim.x == 1 ? 31 - t : t] == 32 - t);
}

KERNEL(flag_from_a_lane_that_a_parameter_picks, 1, 32, 1, 1) {
    if (t == 20 * gridDim.x)
        scratch[0] = 7;
    CHECK(scratch[0] == 7);
}

KERNEL(in_one_warp_of_several, 1, 160, 1, 1) {
    __shared__ unsigned board[32];
    if (t / 32 == 2) {
        board[t % 32] = t;
        CHECK(board[31 - t % 32] == 159 - t);
    }
}

KERNEL(count_that_the_first_lane_reads, 1, 32, 1, 1) {
    __shared__ unsigned count;
    if (t == 31)
        count = 100;
    atomicAdd(&count, 1);
    CHECK(count == 132);
}

KERNEL(one_lane_tells_the_others, 1, 64, 1, 1) {
    __shared__ unsigned value[2], flag[2];
    flag[t / 32] = 0;
    __syncthreads();

    if (t % 32 == 31)
        value[t / 32] = 3 * t;
    CHECK(value[t / 32] == 3 * (t | 31));

    unsigned *own_flag = &flag[t / 32];
    if (t % 32 == 30)
        *own_flag = 1;
    if (*own_flag)
        scratch[t] = t + 1;
    __syncthreads();
    CHECK(scratch[63 - t] == 64 - t);
}

KERNEL(rows_that_overlap, 1, 8, 4, 1) {
    unsigned *own = &scratch[threadIdx.y * 4 * gridDim.x + threadIdx.x];
    *own += 1;
    __syncthreads();
    CHECK(*own == 1);
}

KERNEL(step_that_does_not_clear_the_warp, 1, 32, 1, 1) {
#pragma unroll 1
    for (unsigned k = 0; k < 2 * gridDim.x; k++)
        scratch[t + k * 16 * gridDim.x] = k + 1;
    __syncthreads();
    CHECK(scratch[t] == t / 16 + 1);
}

KERNEL(one_index_that_two_lanes_share, 1, 32, 1, 1) {
    unsigned *pair = &scratch[t / (2 * gridDim.x)];
    *pair += 1;
    __syncthreads();
    CHECK(*pair == 1);
}

KERNEL(two_scatters, 1, 32, 1, 1) {
    scratch[32 + t] = t;
    scratch[64 + t] = 31 - t;
    __syncthreads();
    unsigned first = scratch[32 + t], second = scratch[64 + t];
    __syncthreads();

    scratch[first] = 1;
    scratch[second] = 2;
    __syncthreads();
    CHECK(scratch[t] == 2);
}

KERNEL(meeting_in_a_late_iteration, 1, 32, 1, 1) {
    unsigned sum = 0;
    scratch[100 + t] = 1;
#pragma unroll 1
    for (unsigned k = 0; k < 101 * gridDim.x; k++)
        sum += scratch[t + k];
    CHECK(sum == t + 1);
}

KERNEL(pointers_from_memory_that_lead_to_one_array, 1, 32, 1, 1) {
    unsigned **table = (unsigned **)(scratch + 64);
    if (t < 2)
        table[t] = scratch;
    __syncthreads();

    unsigned *to = table[0], *from = table[1];
    to[t] = t + 1;
    CHECK(from[31 - t] == 32 - t);
}

KERNEL(atomic_whose_place_comes_from_data, 1, 32, 1, 1) {
    scratch[32 + t] = 31 - t;
    __syncthreads();
    atomicAdd(&scratch[scratch[32 + t]], t + 1);
    CHECK(scratch[t] == 32 - t);
}

KERNEL(atomics_of_two_kinds, 1, 32, 1, 1) {
    if (t == 31)
        atomicExch(scratch, 100);
    atomicAdd(scratch, 1);
    __syncthreads();
    CHECK(scratch[0] == 132);
}

KERNEL(tree_whose_stride_doubles, 1, 32, 1, 1) {
    __shared__ unsigned sums[32];
    sums[t] = t;
    __syncthreads();
#pragma unroll 1
    for (unsigned stride = 1; stride < 32 * gridDim.x; stride *= 2)
        if (t % (2 * stride) == 0)
            sums[t] += sums[t + stride];
    CHECK(t != 0 || sums[0] == 31 * 16);
}
