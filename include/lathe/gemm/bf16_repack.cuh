// TMA needs rows that start on 16-byte boundaries. A BF16 operand without them is first copied to the workspace.
#pragma once

#include "bf16_output.cuh"

namespace lathe {
namespace bf16 {

constexpr int repack_threads = 256, repack_columns = 1024;

struct Repacking {
    const Value *from;
    long long from_pitch, from_stride;
    int rows, columns;
    int matrices; // none if the operand can stay where it is
    Value *to;

    __host__ __device__ long long to_pitch() const { return round_up<long long>(columns, box_values<Value>); }
    __host__ __device__ long long values() const { return to_pitch() * rows * matrices; }
    __host__ __device__ unsigned warps_a_row() const { return ceil_div(columns, repack_columns); }
    __host__ __device__ unsigned warps() const { return warps_a_row() * rows * matrices; }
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
    const Value *from = job.from + row / job.rows * job.from_stride + row % job.rows * job.from_pitch + first;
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

inline Repacking plan_repacking(const Lines<Value> &lines, long long stride, int batches) {
    Repacking job = {lines.data, lines.k_step, stride, lines.length, lines.count};
    if (lines.runs_along_memory)
        job = {lines.data, lines.line_step, stride, lines.count, lines.length};
    if (!tma_can_read(lines, stride, batches))
        job.matrices = stride ? batches : 1;
    return job;
}

// Reserves the workspace, of which the first `other_bytes` are the caller's, and points the problem at copies of the
// operands that need them.
template <int = 0>
cudaError_t align_operands(Context &context, Problem<Value> &problem, size_t other_bytes) {
    Repacking a = plan_repacking(lines_of_a(problem), problem.stride_a, problem.batches);
    Repacking b = plan_repacking(lines_of_b(problem), problem.stride_b, problem.batches);
    const long long values = a.values() + b.values();
    LATHE_TRY(context.gemm_workspace.reserve(other_bytes + values * sizeof(Value)));
    if (values == 0)
        return cudaSuccess;

    a.to = reinterpret_cast<Value *>(context.gemm_workspace.data() + other_bytes);
    b.to = a.to + a.values();
    const auto redirect = [](const Repacking &job, const Value *&data, long long &pitch, long long &stride) {
        if (!job.matrices)
            return;
        data = job.to;
        pitch = job.to_pitch();
        stride = stride ? pitch * job.rows : 0;
    };
    redirect(a, problem.a, problem.lda, problem.stride_a);
    redirect(b, problem.b, problem.ldb, problem.stride_b);

    const unsigned blocks = ceil_div(a.warps() + b.warps(), repack_threads / 32);
    return launch(repack<>, {blocks, repack_threads}, context, a, b);
}

} // namespace bf16
} // namespace lathe
