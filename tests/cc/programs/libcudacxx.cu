/* libcu++: atomics, barriers, pipelines and the standard library in kernels. */
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/limits>
#include <cuda/std/tuple>

#include "check.h"

struct Totals {
    cuda::atomic<int, cuda::thread_scope_device> count;
    cuda::std::atomic<unsigned long long> wide;
    int sum, largest;
};

__global__ void add_up(Totals *totals) {
    cuda::std::array<int, 2> parts = {1, (int)threadIdx.x};
    auto pair = cuda::std::make_tuple(parts[0], cuda::std::complex<float>(0, 1));
    totals->count.fetch_add(cuda::std::get<0>(pair), cuda::memory_order_relaxed);
    totals->wide += 1ULL << 32;

    cuda::std::complex<float> square = cuda::std::get<1>(pair) * cuda::std::get<1>(pair);
    cuda::atomic_ref<int, cuda::thread_scope_device>(totals->sum).fetch_add((int)square.real());
    cuda::atomic_ref<int, cuda::thread_scope_device>(totals->largest).fetch_max(parts[1]);
}

__global__ void reverse_through_barrier(const int *in, int *out) {
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    __shared__ int staged[64];
    auto block = cooperative_groups::this_thread_block();
    if (block.thread_rank() == 0)
        init(&barrier, block.size());
    block.sync();

    cuda::memcpy_async(block, staged, in, sizeof staged, barrier);
    barrier.arrive_and_wait();
    for (int round = 0; round < 3; round++) {
        int other = staged[63 - threadIdx.x];
        barrier.arrive_and_wait();
        staged[threadIdx.x] = other;
        barrier.wait(barrier.arrive());
    }
    out[threadIdx.x] = staged[threadIdx.x];
}

__global__ void sum_through_pipeline(const int *in, int *out) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ int staged[2][32];
    auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    for (int stage = 0; stage < 2; stage++) {
        pipeline.producer_acquire();
        cuda::memcpy_async(block, staged[stage], in + 32 * stage, sizeof staged[stage], pipeline);
        pipeline.producer_commit();
    }

    for (int stage = 0; stage < 2; stage++) {
        pipeline.consumer_wait();
        out[threadIdx.x] += staged[stage][31 - threadIdx.x];
        pipeline.consumer_release();
    }
}

int main() {
    Totals *totals;
    int *in = managed<int>(64), *reversed = managed<int>(64), *sums = managed<int>(32);
    OK(cudaMallocManaged(&totals, sizeof *totals));
    memset((void *)totals, 0, sizeof *totals);
    for (int i = 0; i < 64; i++)
        in[i] = i;

    add_up<<<2, 64>>>(totals);
    reverse_through_barrier<<<1, 64>>>(in, reversed);
    sum_through_pipeline<<<1, 32>>>(in, sums);
    wait_for_kernels();
    CHECK(totals->count.load() == 128 && totals->wide == 128ULL << 32 && totals->sum == -128 && totals->largest == 63);
    CHECK(reversed[0] == 63 && reversed[40] == 23);
    CHECK(sums[0] == 31 + 63 && sums[31] == 32);
    return verdict();
}
