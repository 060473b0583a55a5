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
    int lines, tile_lines, box_rows;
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

template <typename T>
constexpr CUtensorMapDataType map_type = sizeof(T) == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                                                        : CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;

// TMA writes whole 16-byte pieces, so a row must also end on one.
template <typename T>
bool tma_can_write(const Problem<T> &problem) {
    const long long stride = problem.batches > 1 ? problem.stride_c : problem.ldc;
    return tma_can_address(problem.c, problem.ldc * sizeof(T)) && stride > 0 &&
           (stride | problem.n) * sizeof(T) % 16 == 0;
}

template <typename T>
matrix_view view_of_c(const Problem<T> &problem) {
    matrix_view view = {problem.c, map_type<T>};
    view.rows = problem.m;
    view.columns = problem.n;
    view.pitch_bytes = problem.ldc * sizeof(T);
    view.matrices = problem.batches;
    view.stride_bytes = problem.batches > 1 ? problem.stride_c * sizeof(T) : view.pitch_bytes;
    return view;
}

// `tile_lines` is the number of lines in a stage.
template <typename T>
cudaError_t map_operand(OperandMap &operand, const Lines<T> &lines, long long stride, int batches, int tile_lines,
                        int sharers = 1) {
    const bool along = operand.runs_along_memory = lines.runs_along_memory;
    operand.lines = lines.count;
    operand.tile_lines = tile_lines;
    operand.sharers = sharers;
    operand.is_batched = batches > 1 && stride != 0;

    // TMA is slow to make up rows that do not exist, so a flat operand gets a flat box. The rest of the stage then
    // holds garbage, which reaches only entries that are never stored.
    operand.box_rows = along ? std::min(tile_lines / sharers, lines.count) : box_values<T> / sharers;

    matrix_view view = {lines.data, map_type<T>};
    view.rows = along ? lines.count : lines.length;
    view.columns = along ? lines.length : lines.count;
    view.pitch_bytes = (along ? lines.line_step : lines.k_step) * sizeof(T);
    view.matrices = operand.is_batched ? batches : 1;
    view.stride_bytes = operand.is_batched ? stride * sizeof(T) : view.pitch_bytes;
    return make_tensor_map(operand.map, view, operand.box_rows, box_values<T>);
}

#if KAT_HOPPER
// Loads the stages of one operand for one tile. The whole warp calls it.
template <typename T, bool MayBeShared = false>
class StageLoader {
  public:
    __device__ __forceinline__ StageLoader(const OperandMap &operand, int tile, int batch)
        : map(operand.map), along(operand.runs_along_memory), is_shared(MayBeShared && operand.sharers > 1),
          policy(operand.is_read_once), line(tile * operand.tile_lines), matrix(operand.is_batched ? batch : 0) {
        // Boxes wholly outside the matrix are left out.
        const int lines = max(0, min(operand.lines - line, operand.tile_lines));
        boxes = along ? min(lines, 1) : (lines + box_values<T> - 1u) / box_values<T>;
        bytes = boxes * operand.box_rows * 128 * (is_shared ? pair_blocks : 1);
        if (is_shared && blockIdx.x % pair_blocks == 1)
            first_row = (along ? operand.tile_lines : box_values<T>) / pair_blocks;
    }

    // Fills `to`, which is the operand's part of the stage at `at`, with the values from `k` on.
    template <typename Ring>
    __device__ __forceinline__ void load(Ring &ring, typename Ring::position at, shared_address_t to, int k) const {
        ring.reserve(at);
        if (!elect_one())
            return;

        mbarrier &full = ring.announce(at, bytes);
        int column = along ? k : line;
        const int row = (along ? line : k) + first_row;
        to += first_row * 128;
#pragma unroll 1
        for (int box = 0; box < boxes; box++, column += box_values<T>, to += box_values<T> * 128) {
            if (is_shared)
                tma::multicast_box(to, map, column, row, matrix, full, ranks_of_pair());
            else
                tma::load_box(to, map, column, row, matrix, full, policy);
        }
    }

  private:
    const tensor_map &map;
    const bool along, is_shared;
    const tma::cache_policy policy;
    const int line, matrix;
    int boxes, first_row = 0;
    unsigned bytes; // that arrive in each block for a stage
};
#endif

} // namespace hopper
} // namespace lathe
