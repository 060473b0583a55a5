// Shared-memory addresses as PTX wants them, and the test for Hopper's own instructions.
//
// The headers of this folder include nothing from the C++ library, so that NVRTC takes them as they are.
#pragma once

// wgmma and setmaxnreg exist only in the sm_90a target. Guard a kernel's body with this to keep other targets building.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(__LATHE_CC__)
#define KAT_HOPPER 1
#else
#define KAT_HOPPER 0
#endif

namespace kat {
namespace hopper {

// A byte offset in the shared-memory window: half the registers of a pointer.
using shared_address_t = unsigned;

__device__ __forceinline__ shared_address_t shared_address(const void *pointer) {
    return static_cast<shared_address_t>(__cvta_generic_to_shared(pointer));
}

// Where the 128-byte swizzle puts a byte of a tile with 128-byte rows that starts on a 1024-byte boundary: the row's
// number modulo 8 is XORed into the number of the 16-byte piece, so that a column of pieces covers every bank.
__host__ __device__ constexpr unsigned swizzle_128(unsigned row, unsigned byte_in_row) {
    return row * 128 + (byte_in_row ^ (row % 8 * 16));
}

// The same for rows of 32, 64 or 128 bytes, under the swizzle of that size.
__host__ __device__ constexpr unsigned swizzle_rows(unsigned row_bytes, unsigned row, unsigned byte_in_row) {
    return row * row_bytes + (byte_in_row ^ (row * row_bytes / 128 * 16 % row_bytes));
}

} // namespace hopper
} // namespace kat
