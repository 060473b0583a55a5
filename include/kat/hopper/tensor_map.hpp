// Fills in tensor maps on the host. The driver's encoder is found through the runtime, so programs need no -lcuda.
#pragma once

#include "tma.cuh"

#ifndef __CUDACC_RTC__
#include <cuda.h>
#include <cuda_runtime.h>

namespace kat {
namespace hopper {

// A row-major matrix in global memory.
struct matrix_view {
    const void *base;
    CUtensorMapDataType type;
    unsigned long long rows, columns, pitch_bytes;
    // With 1 or more, the map has a third dimension, and takes the forms of load_box and store_box that name a matrix.
    unsigned long long matrices = 0, stride_bytes = 0;
};

inline bool tma_can_address(const void *base, unsigned long long pitch_bytes) {
    return reinterpret_cast<unsigned long long>(base) % 16 == 0 && pitch_bytes % 16 == 0;
}

// Describes `matrix` as boxes of at most 256 by 256 elements. With a swizzle, a box's row is at most that many bytes.
// The map is stale once the matrix moves or changes shape.
inline cudaError_t make_tensor_map(tensor_map &map, const matrix_view &matrix, unsigned box_rows, unsigned box_columns,
                                   CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B) {
    static_assert(sizeof(tensor_map) == sizeof(CUtensorMap), "a tensor_map is a CUtensorMap");
    static const auto encode = [] {
        void *function = nullptr;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, nullptr);
        return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
    }();
    if (!encode)
        return cudaErrorNotSupported;

    const cuuint64_t extents[] = {matrix.columns, matrix.rows, matrix.matrices};
    const cuuint64_t pitches[] = {matrix.pitch_bytes, matrix.stride_bytes};
    const cuuint32_t box[] = {box_columns, box_rows, 1}, steps[] = {1, 1, 1}, dimensions = matrix.matrices ? 3 : 2;
    const CUresult result =
        encode(reinterpret_cast<CUtensorMap *>(&map), matrix.type, dimensions, const_cast<void *>(matrix.base), extents,
               pitches, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

} // namespace hopper
} // namespace kat
#endif
