// How a finished BF16 tile leaves the multiprocessor without stopping the tensor cores.
//
// The accumulators are rounded and packed into half as many registers, which frees them for the next tile at once. The
// packed tile then goes out during that tile's first steps, a box at a time: stmatrix lays it out in shared memory and
// TMA writes it. Each warp sends its own 16 rows, so no warp waits for another.
#pragma once

#include "operand_map.cuh"

#include <cuda_bf16.h>

namespace lathe {
namespace bf16 {

using namespace hopper;
using Value = __nv_bfloat16;

// A box is one swizzled row wide.
constexpr int box_columns = box_values<Value>, output_box_rows = warp_rows, output_slots = 2;
using OutputSlots = Value[output_slots][output_box_rows * box_columns];

#if KAT_HOPPER
template <int Width>
class TileWriter {
  public:
    static constexpr int boxes = Width / box_columns;

    // `map` is null where TMA cannot address C.
    __device__ __forceinline__ TileWriter(const Problem<Value> &product, const tensor_map *c_map,
                                          OutputSlots &warp_slots)
        : problem(product), map(c_map), slots(warp_slots) {}

    // Takes over this warp's rows of a tile, which start at (warp_top, tile_left). All earlier boxes must have gone.
    __device__ __forceinline__ void take(float (&sums)[Width / 2], int matrix, int warp_top, int tile_left) {
        batch = matrix, top = warp_top, left = tile_left;
        const Output<Value> output(problem, batch);
        float alpha = output.alpha;
        const bool only_scales =
            alpha != 0 && output.beta == 0 && !output.bias && output.activation == Activation::none;
        if (LATHE_RARELY(!only_scales && top < problem.m)) {
            apply_epilogue(output, sums);
            alpha = 1;
        }

#pragma unroll
        for (int i = 0; i < Width / 2; i += 2)
            packed[i / 2] = pack(alpha * sums[i], alpha * sums[i + 1]);
    }

    __device__ __forceinline__ void send(int box) {
        if (top >= problem.m)
            return;
        const int lane = threadIdx.x % 32;
        const Value *slot = slots[sent++ % output_slots];
        tma::wait_stores_read<output_slots - 1>();
        __syncwarp();
#pragma unroll
        for (int known = 0; known < boxes; known++) // Registers can only be indexed by constants.
            if (known == box)
#pragma unroll
                for (int part = 0; part < 4; part++) {
                    const unsigned *four = packed + known * 16 + part * 4;
                    store_matrices(shared_address(slot) + swizzle_128(lane % 16, part * 32 + lane / 16 * 16), four[0],
                                   four[1], four[2], four[3]);
                }
        if (map)
            fence_async_proxy();
        __syncwarp();
        if (LATHE_RARELY(!map)) {
            copy_out(problem, slot, batch, top, left + box * box_columns);
        } else if (elect_one()) {
            tma::store_box(*map, left + box * box_columns, top, batch, shared_address(slot));
            tma::commit_stores();
        }
    }

    __device__ __forceinline__ void send_from(int box) {
#pragma unroll 1
        for (; box < boxes; box++)
            send(box);
    }

  private:
    __device__ __forceinline__ static unsigned pack(float first, float second) {
        const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
        return pair.x | static_cast<unsigned>(pair.y) << 16;
    }

    __device__ __forceinline__ void apply_epilogue(const Output<Value> &output, float (&sums)[Width / 2]) const {
        const int row = top + wgmma::accumulator_row(threadIdx.x % 32, 0);
        const int column = left + wgmma::accumulator_column(threadIdx.x % 32, 0);
        const int columns[] = {row < problem.m ? problem.n - column : 0, row + 8 < problem.m ? problem.n - column : 0};
        const auto add = [&](float scalar, const Value *from, long long pitch) {
#pragma unroll
            for (int i = 0; i < Width / 2; i++) {
                const int down = wgmma::accumulator_row(0, i), across = wgmma::accumulator_column(0, i);
                if (across < columns[down / 8])
                    sums[i] = fmaf(scalar, __bfloat162float(from[down * pitch + across]), sums[i]);
            }
        };

#pragma unroll
        for (float &sum : sums)
            sum = output.alpha == 0 ? 0 : output.alpha * sum;
        if (output.beta != 0)
            add(output.beta, output.addend + row * output.addend_pitch + column, output.addend_pitch);
        if (output.bias)
            add(1, output.bias + column, 0);
        activate_all(output.activation, sums);
    }

    __device__ __noinline__ static void copy_out(const Problem<Value> &problem, const Value *slot, int batch, int top,
                                                 int box_left) {
        const int lane = threadIdx.x % 32;
        Value *to = problem.c + batch * problem.stride_c + top * problem.ldc + box_left + lane;
#pragma unroll 8
        for (int row = 0; row < output_box_rows; row++, to += problem.ldc)
#pragma unroll
            for (int column = 0; column < box_columns; column += 32) {
                const Value value = slot[swizzle_128(row, (column + lane) * sizeof(Value)) / sizeof(Value)];
                if (top + row < problem.m && box_left + column + lane < problem.n)
                    to[column] = value;
            }
    }

    const Problem<Value> &problem;
    const tensor_map *const map;
    OutputSlots &slots;
    unsigned packed[Width / 4], sent = 0;
    int batch = 0, top = problem.m, left = 0; // below the matrix: there is nothing to send yet
};
#endif

} // namespace bf16
} // namespace lathe
