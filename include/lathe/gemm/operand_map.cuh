// An operand as TMA reads it: a batch of matrices, cut into boxes whose rows are 128 swizzled bytes.
//
// Lines that run along memory take one box a stage, with a row for each line. Lines that run across it take several
// square boxes side by side, with a row for each value of K. TMA fills what lies outside a matrix with zeros.
#pragma once

#include "../../kat/hopper/tensor_map.hpp"
#include "hopper.cuh"

#include <algorithm>

namespace lathe {
namespace hopper {

template <typename T>
constexpr int box_values = 128 / sizeof(T);

struct OperandMap {
    tensor_map map;
    int lines, box_rows;
    int sharers; // 2 if both blocks of a pair need it, and each loads half of every box
    bool runs_along_memory, is_batched;
    bool is_read_once; // for the caller to set
};

template <typename T>
bool tma_can_read(const Lines<T> &lines, long long stride, int batches) {
    const long long pitch = lines.runs_along_memory ? lines.line_step : lines.k_step;
    const bool stride_fits = batches == 1 || (stride >= 0 && stride * sizeof(T) % 16 == 0);
    return tma_can_address(lines.data, pitch * sizeof(T)) && stride_fits;
}

// `tile_lines` is the number of lines in a stage.
template <typename T>
cudaError_t map_operand(OperandMap &operand, const Lines<T> &lines, long long stride, int batches, int tile_lines,
                        int sharers = 1) {
    const bool along = operand.runs_along_memory = lines.runs_along_memory;
    operand.lines = lines.count;
    operand.sharers = sharers;
    operand.is_batched = batches > 1 && stride != 0;

    // TMA is slow to make up rows that do not exist, so a flat operand gets a flat box. The rest of the stage then
    // holds garbage, which reaches only entries that are never stored.
    operand.box_rows = along ? std::min(tile_lines / sharers, lines.count) : box_values<T> / sharers;

    matrix_view view = {lines.data,
                        sizeof(T) == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16};
    view.rows = along ? lines.count : lines.length;
    view.columns = along ? lines.length : lines.count;
    view.pitch_bytes = (along ? lines.line_step : lines.k_step) * sizeof(T);
    view.matrices = operand.is_batched ? batches : 1;
    view.stride_bytes = operand.is_batched ? stride * sizeof(T) : view.pitch_bytes;
    return make_tensor_map(operand.map, view, operand.box_rows, box_values<T>);
}

#if KAT_HOPPER
// Loads the stages of one tile's operand: `TileLines` lines from `first_line` on.
template <typename T, int TileLines, bool MayBeShared = false>
class StageLoader {
  public:
    __device__ __forceinline__ StageLoader(const OperandMap &mapped, int first_line, int batch)
        : operand(mapped), line(first_line), matrix(mapped.is_batched ? batch : 0) {
        // Boxes wholly outside the matrix are left out.
        const int lines = max(0, min(operand.lines - line, TileLines));
        boxes = operand.runs_along_memory ? min(lines, 1) : ceil_div(lines, box_values<T>);
    }

    // What arrives in each block for a stage.
    __device__ __forceinline__ unsigned bytes() const { return boxes * operand.box_rows * 128 * (is_shared() ? pair_blocks : 1); }

    __device__ __forceinline__ void load(shared_address_t stage, int k, mbarrier &full) const {
        const bool along = operand.runs_along_memory;
        const int first_row = is_shared() ? blockIdx.x % pair_blocks * ((along ? TileLines : box_values<T>) / pair_blocks) : 0;
#pragma unroll 1
        for (int box = 0; box < boxes; box++) {
            const shared_address_t to = stage + (box * box_values<T> + first_row) * 128;
            const int column = along ? k : line + box * box_values<T>, row = (along ? line : k) + first_row;
            if (!is_shared())
                tma::load_box(to, operand.map, column, row, matrix, full, tma::cache_policy(operand.is_read_once));
            else
                tma::multicast_box(to, operand.map, column, row, matrix, full, ranks_of_pair());
        }
    }

  private:
    __device__ __forceinline__ bool is_shared() const { return MayBeShared && operand.sharers > 1; }

    const OperandMap &operand;
    const int line, matrix;
    int boxes;
};
#endif

} // namespace hopper
} // namespace lathe
