/* Kernels for the search for hazards. A line that must be named has a comment with the hazard's kind, and no other line
 * may be. Each kernel gets zeroed memory, and runs with the blocks and threads that its name ends in. */
#define KERNEL(name) extern "C" __global__ void name(unsigned *x, unsigned *y, unsigned *z)

constexpr unsigned FULL = ~0U;

KERNEL(missing_barriers_2_64) {
    __shared__ unsigned before[64], after[64], count;
    __shared__ volatile unsigned sums[64];
    unsigned t = threadIdx.x, i = blockIdx.x * 64 + t;
    before[t] = i + 1;            // race
    unsigned own = before[t / 2]; // race

    after[t] = own;
    __syncthreads();
    own += after[63 - t];   // race
    after[t] = own + t + 1; // race
    __syncthreads();

    if (t == 0)
        count = 0;        // race
    atomicAdd(&count, 1); // race

    sums[t] = own + after[t]; // race
    x[i] = sums[t ^ 32];      // race
}

KERNEL(lockstep_and_half_warps_1_32) {
    __shared__ unsigned sums[32], halves[32];
    unsigned t = threadIdx.x;
    sums[t] = t + 1;           // race
    x[t] = sums[(t + 1) % 32]; // race

    halves[t] = t + 1; // race
    __syncwarp(t < 16 ? 0xffff : 0xffff0000);
    y[t] = halves[t ^ 1];
    z[t] = halves[t ^ 16]; // race
}

KERNEL(between_blocks_5000_32) {
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    if (threadIdx.x == 0)
        x[0] += i + 1; // race

    /* Only the last two blocks meet. */
    if (i + 33 > 5000 * 32 && threadIdx.x == 0)
        y[0] = 1; // race
    if (blockIdx.x == 4998 && threadIdx.x == 1)
        z[1] = y[0] + 1; // race
}

KERNEL(handing_over_without_a_fence_4_32) {
    if (threadIdx.x != 0)
        return;

    x[blockIdx.x] = blockIdx.x + 1; // race
    if (atomicAdd(y, 1) == 3)
        z[0] = x[(blockIdx.x + 1) % 4]; // race
}

KERNEL(after_a_long_loop_1_64) {
    __shared__ unsigned totals[64];
    unsigned t = threadIdx.x, total = t + 1;
    for (unsigned i = 0; i < 20000 * gridDim.x; i++)
        total += x[(i * 7 + total) % 1024];

    totals[t] = total;     // race
    y[t] = totals[63 - t]; // race
}

KERNEL(bad_addresses_and_masks_1_32) {
    __shared__ unsigned board[32];
    unsigned t = threadIdx.x;
    board[t] = t;
    __syncthreads();

    x[t] = board[t + gridDim.x];                        // outside
    y[t] = *(unsigned long long *)(z + 2 * t + 1) == 1; // misaligned
    y[32 + t] = __shfl_sync(0xffff, t, 0);              // mask
}

KERNEL(undefined_values_that_matter_3_64) {
    __shared__ unsigned board[64];
    unsigned t = threadIdx.x, i = blockIdx.x * 64 + t;
    if (i < 180)
        board[t] = x[i];
    __syncthreads();
    y[i] = max(board[63 - t], 1U); // unwritten

    if (t < 20)
        z[i] = __shfl_down_sync(0xfffff, t, 4); // absent
}

KERNEL(right_undefined_values_are_dropped_2_48) {
    __shared__ volatile unsigned board[64];
    unsigned t = threadIdx.x, i = blockIdx.x * 48 + t;
    board[t] = t;
    __syncthreads();
    unsigned next = board[t + 8];
    unsigned neighbour = __shfl_down_sync(t < 32 ? FULL : 0xffff, t, 4);
    x[i] = (t + 8 < 48 ? next : 0) + (t % 32 < 12 ? neighbour : 0);
}

KERNEL(right_within_a_block_2_96) {
    __shared__ unsigned board[96], flag, largest;
    __shared__ unsigned char bytes[96];
    __shared__ volatile unsigned sums[64];
    unsigned t = threadIdx.x, i = blockIdx.x * 96 + t;
    flag = blockIdx.x + 1;
    largest = 0;
    bytes[t] = t;
    board[t] = flag + t;
    sums[t % 64] = 1;
    __syncwarp();
    unsigned own = board[t ^ 1];
    if (t >= 80)
        return;
    __syncthreads();

    if (own > largest)
        atomicMax(&largest, own);
    for (unsigned distance = 16; distance && t < 32; distance /= 2)
        sums[t] += sums[t + distance];
    __syncthreads();
    x[i] = own + board[95 - t] + bytes[t ^ 1] + largest + sums[0];
}

KERNEL(one_block_reads_what_all_overwrite_4_1) {
    if (blockIdx.x == 0)
        y[0] = x[0] + 1; // race
    x[0] = gridDim.x;    // race

    if (blockIdx.x == 3)
        y[1] = z[0] + 1; // race
    z[0] = gridDim.x;    // race
}

KERNEL(right_between_blocks_6_32) {
    unsigned t = threadIdx.x;
    if (!z[t])
        z[t] = 1;
    z[32] = gridDim.x;
    atomicAdd(&z[33], t);
    if (t != 0)
        return;

    x[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicAdd(y, 1) == gridDim.x - 1) {
        for (unsigned block = 0; block < gridDim.x; block++)
            y[1] += x[block];
        y[0] = 0;
    }
}

KERNEL(right_counts_every_block_5000_32) {
    atomicAdd(&x[blockIdx.x % 1000], 1);
}
