// PTX's scalar video shifts: shift by at most 32 bits, then combine with a third operand.
#ifndef KAT_ON_DEVICE_PTX_VIDEO_INSTRUCTIONS_CUH
#define KAT_ON_DEVICE_PTX_VIDEO_INSTRUCTIONS_CUH

#include <kat/on_device/common.cuh>

namespace kat {
namespace ptx {

#define KAT_VIDEO_SHIFT(name, instruction, combination)                                                                \
    KAT_FD unsigned name(unsigned x, unsigned shift, unsigned extra) {                                                 \
        unsigned result;                                                                                               \
        asm(instruction ".u32.u32.u32.clamp." combination " %0, %1, %2, %3;"                                           \
            : "=r"(result)                                                                                             \
            : "r"(x), "r"(shift), "r"(extra));                                                                         \
        return result;                                                                                                 \
    }
KAT_VIDEO_SHIFT(vshl_add, "vshl", "add")
KAT_VIDEO_SHIFT(vshl_min, "vshl", "min")
KAT_VIDEO_SHIFT(vshl_max, "vshl", "max")
KAT_VIDEO_SHIFT(vshr_add, "vshr", "add")
KAT_VIDEO_SHIFT(vshr_min, "vshr", "min")
KAT_VIDEO_SHIFT(vshr_max, "vshr", "max")
#undef KAT_VIDEO_SHIFT

} // namespace ptx
} // namespace kat

#endif
