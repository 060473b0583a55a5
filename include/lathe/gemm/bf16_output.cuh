// How a finished BF16 tile leaves the multiprocessor without stopping the tensor cores.
//
// The accumulators are rounded and packed into half as many registers, which frees them for the next tile at once. The
// packed tile then goes out during that tile's first steps, a box at a time: stmatrix lays it out in shared memory and
// TMA writes it. Each warp sends its own 16 rows, so no warp waits for another. Where the tiles are those of C's
// transpose, stmatrix also turns them back.
#pragma once

#include "accumulators.cuh"
#include "operand_map.cuh"
#include "partial_sums.cuh"

#include <cuda_bf16.h>

namespace lathe {
namespace bf16 {

using namespace hopper;
using Value = __nv_bfloat16;

constexpr int output_slots = 2;

// The columns of a tile that go out together.
__host__ __device__ constexpr int output_box_columns(int width) {
    return width % 64 == 0 ? 64 : 32;
}

template <int Width>
using OutputSlots = Value[output_slots][warp_rows * output_box_columns(Width)];

// C as the tiles see it.
struct OutputMap {
    tensor_map map;
    int rows;
    bool is_mapped;     // false where TMA cannot write C
    bool is_transposed; // only where is_mapped, and C is just alpha times the product
};

inline bool can_store_transposed(const Problem<Value> &problem) {
    const bool has_device_scalars = problem.device_alpha || problem.device_beta;
    const bool has_epilogue = problem.beta != 0 || problem.bias || problem.activation != Activation::none;
    return tma_can_write(problem) && !has_device_scalars && !has_epilogue;
}

inline cudaError_t map_output(OutputMap &c, const Problem<Value> &problem, int width, bool is_transposed) {
    c.rows = is_transposed ? problem.n : problem.m;
    c.is_mapped = tma_can_write(problem);
    c.is_transposed = is_transposed;
    if (!c.is_mapped)
        return cudaSuccess;

    const matrix_view view = view_of_c(problem);
    const int columns = output_box_columns(width);
    if (is_transposed)
        return make_tensor_map(c.map, view, columns, warp_rows, CU_TENSOR_MAP_SWIZZLE_32B);
    return make_tensor_map(c.map, view, warp_rows, columns,
                           columns == 64 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B);
}

#if KAT_HOPPER
__device__ __forceinline__ bool only_scales(const Output<Value> &output) {
    return is_plain(output) && !output.bias;
}

__device__ __forceinline__ unsigned pack(float first, float second) {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
    return pair.x | static_cast<unsigned>(pair.y) << 16;
}

// Stores a warp's piece of a tile that was cut along K. See partial_sums.cuh.
__device__ __forceinline__ void store_piece(const Problem<Value> &problem, bool is_transposed, int batch, int top,
                                            int left, float (&sums)[summed_values]) {
    const Output<Value> output(problem, batch);
    const int row = top + wgmma::accumulator_row(threadIdx.x % 32, 0);
    const int column = left + wgmma::accumulator_column(threadIdx.x % 32, 0);
    if (LATHE_RARELY(!only_scales(output))) {
        for_each_pair(sums, [&](int index, float2 pair) {
            output.store_pair(row + wgmma::accumulator_row(0, index), column + wgmma::accumulator_column(0, index),
                              pair);
        });
        return;
    }

    const long long down_step = is_transposed ? 1 : output.pitch, across_step = is_transposed ? output.pitch : 1;
    const int rows = (is_transposed ? problem.n : problem.m) - row;
    const int columns = (is_transposed ? problem.m : problem.n) - column;
    Value *first = output.c + row * down_step + column * across_step;
    if (!is_transposed && is_aligned(output.c, sizeof(unsigned)) && (output.pitch | problem.n) % 2 == 0) {
#pragma unroll
        for (int i = 0; i < summed_values; i += 2) {
            const int down = wgmma::accumulator_row(0, i), across = wgmma::accumulator_column(0, i);
            if (down < rows && across < columns)
                *reinterpret_cast<unsigned *>(first + down * output.pitch + across) =
                    pack(output.alpha * sums[i], output.alpha * sums[i + 1]);
        }
        return;
    }

#pragma unroll
    for (int i = 0; i < summed_values; i++) {
        const int down = wgmma::accumulator_row(0, i), across = wgmma::accumulator_column(0, i);
        if (down < rows && across < columns)
            first[down * down_step + across * across_step] = __float2bfloat16(output.alpha * sums[i]);
    }
}

template <int Width>
class TileWriter {
  public:
    static constexpr int box_columns = output_box_columns(Width), boxes = Width / box_columns;

    __device__ __forceinline__ TileWriter(const Problem<Value> &product, const OutputMap &mapped,
                                          OutputSlots<Width> &warp_slots)
        : problem(product), c(mapped), slots(warp_slots) {}

    // Takes over this warp's rows of a tile, which start at (warp_top, tile_left). All earlier boxes must have gone.
    __device__ __forceinline__ void take(float (&sums)[Width / 2], int matrix, int warp_top, int tile_left) {
        batch = matrix, top = warp_top, left = tile_left;
        const Output<Value> output(problem, batch);
        float alpha = output.alpha;
        if (LATHE_RARELY(!only_scales(output) && top < c.rows)) {
            apply_epilogue(output, sums);
            alpha = 1;
        }

#pragma unroll
        for (int i = 0; i < Width / 2; i += 2)
            packed[i / 2] = pack(alpha * sums[i], alpha * sums[i + 1]);
    }

    __device__ __forceinline__ void send(int box) {
        if (top >= c.rows)
            return;
        const Value *slot = slots[sent++ % output_slots];
        tma::wait_stores_read<output_slots - 1>();
        __syncwarp();
#pragma unroll
        for (int known = 0; known < boxes; known++) // Registers can only be indexed by constants.
            if (known == box)
                lay_out(packed + known * box_columns / 4, shared_address(slot));
        fence_async_proxy();
        __syncwarp();

        const int box_left = left + box * box_columns;
        if (LATHE_RARELY(!c.is_mapped)) {
            copy_out(problem, slot, batch, top, box_left);
        } else if (elect_one()) {
            tma::store_box(c.map, c.is_transposed ? top : box_left, c.is_transposed ? box_left : top, batch,
                           shared_address(slot));
            tma::commit_stores();
        }
    }

    __device__ __forceinline__ void send_from(int box) {
#pragma unroll 1
        for (; box < boxes; box++)
            send(box);
    }

  private:
    static constexpr unsigned row_bytes = box_columns * sizeof(Value), column_bytes = warp_rows * sizeof(Value);

    __device__ __forceinline__ void lay_out(const unsigned *box, shared_address_t slot) const {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int part = 0; part < box_columns / 16; part++) {
            const unsigned *four = box + part * 4;
            if (c.is_transposed) {
                const unsigned to = swizzle_rows(column_bytes, lane / 16 * 8 + lane % 8, lane / 8 % 2 * 16);
                store_matrices_transposed(slot + to + part * 16 * column_bytes, four[0], four[1], four[2], four[3]);
            } else {
                const unsigned to = swizzle_rows(row_bytes, lane % 16, part * 32 + lane / 16 * 16);
                store_matrices(slot + to, four[0], four[1], four[2], four[3]);
            }
        }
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
        for (int row = 0; row < warp_rows; row++, to += problem.ldc)
#pragma unroll
            for (int column = 0; column < box_columns; column += 32) {
                const Value value = slot[swizzle_rows(row_bytes, row, (column + lane) * sizeof(Value)) / sizeof(Value)];
                if (top + row < problem.m && box_left + column + lane < problem.n)
                    to[column] = value;
            }
    }

    const Problem<Value> &problem;
    const OutputMap &c;
    OutputSlots<Width> &slots;
    unsigned packed[Width / 4], sent = 0;
    int batch = 0, top = c.rows, left = 0; // below the matrix: there is nothing to send yet
};
#endif

} // namespace bf16
} // namespace lathe
