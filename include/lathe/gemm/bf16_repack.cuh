// TMA needs rows that start on 16-byte boundaries. A BF16 operand without them is first copied to the workspace.
#pragma once

#include "../../kat/hopper/tensor_map.hpp"
#include "bf16_output.cuh"

namespace lathe {
namespace bf16 {

constexpr int repack_threads = 256, repack_columns = 1024;

struct Repacking {
    const Value *from;
    long long from_pitch;
    Value *to;
    int rows, columns; // no rows if the operand can stay where it is

    __host__ __device__ long long to_pitch() const { return round_up<long long>(columns, box_columns); }
    __host__ __device__ long long values() const { return rows * to_pitch(); }
    __host__ __device__ unsigned warps_a_row() const { return ceil_div(columns, repack_columns); }
    __host__ __device__ unsigned warps() const { return rows * warps_a_row(); }
};

// A warp copies up to `repack_columns` values of a row, all of which it asks for before it waits for any.
template <int = 0>
__global__ void __launch_bounds__(repack_threads) repack(const Repacking a, const Repacking b) {
    allow_next_kernel();
    const unsigned warp = blockIdx.x * (repack_threads / 32) + threadIdx.x / 32;
    const Repacking job = warp < a.warps() ? a : b;
    const unsigned index = warp < a.warps() ? warp : warp - a.warps();
    if (index >= job.warps())
        return;
    const unsigned row = index / job.warps_a_row();
    const int first = index % job.warps_a_row() * repack_columns + threadIdx.x % 32 * 2, left = job.columns - first;
    const Value *from = job.from + row * job.from_pitch + first;
    __nv_bfloat162 *to = reinterpret_cast<__nv_bfloat162 *>(job.to + row * job.to_pitch() + first);
    __nv_bfloat162 pairs[repack_columns / 64];
#pragma unroll
    for (int i = 0; i < repack_columns; i += 64)
        pairs[i / 64] = {i < left ? __ldg(from + i) : Value(), i + 1 < left ? __ldg(from + i + 1) : Value()};
#pragma unroll
    for (int i = 0; i < repack_columns; i += 64)
        if (i < left)
            to[i / 2] = pairs[i / 64];
}

// Points the problem at copies of the operands that need them.
template <int = 0>
cudaError_t align_operands(Context &context, Problem<Value> &problem) {
    const auto plan = [](const Value *from, long long pitch, int rows, int columns) {
        return Repacking{from, pitch, nullptr, tma_can_address(from, pitch * sizeof(Value)) ? 0 : rows, columns};
    };
    Repacking a = plan(problem.a, problem.lda, problem.m, problem.k);
    Repacking b = plan(problem.b, problem.ldb, problem.k, problem.n);
    const long long values = a.values() + b.values();
    if (values == 0)
        return cudaSuccess;
    LATHE_TRY(context.gemm_workspace.reserve(values * sizeof(Value), context.stream));
    a.to = reinterpret_cast<Value *>(context.gemm_workspace.data());
    b.to = a.to + a.values();
    if (a.rows)
        problem.a = a.to, problem.lda = a.to_pitch();
    if (b.rows)
        problem.b = b.to, problem.ldb = b.to_pitch();
    const unsigned blocks = ceil_div(a.warps() + b.warps(), repack_threads / 32);
    return launch(repack<>, {blocks, repack_threads}, context, a, b);
}

} // namespace bf16
} // namespace lathe
