// PTX's special registers, one function each.
#ifndef KAT_ON_DEVICE_PTX_SPECIAL_REGISTERS_CUH
#define KAT_ON_DEVICE_PTX_SPECIAL_REGISTERS_CUH

#include <kat/on_device/common.cuh>

namespace kat {
namespace ptx {
namespace special_registers {

#define KAT_SPECIAL_REGISTER(Type, suffix, constraint, name)                                                           \
    KAT_FD Type name() {                                                                                               \
        Type value;                                                                                                    \
        asm volatile("mov." suffix " %0, %%" #name ";" : constraint(value));                                           \
        return value;                                                                                                  \
    }

KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", laneid)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", smid)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", nsmid)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", clock)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", clock_hi)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", globaltimer_lo)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", globaltimer_hi)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", lanemask_lt)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", lanemask_le)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", lanemask_eq)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", lanemask_ge)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", lanemask_gt)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", dynamic_smem_size)
KAT_SPECIAL_REGISTER(unsigned, "u32", "=r", total_smem_size)
KAT_SPECIAL_REGISTER(detail::uint64, "u64", "=l", gridid)
KAT_SPECIAL_REGISTER(detail::uint64, "u64", "=l", clock64)
KAT_SPECIAL_REGISTER(detail::uint64, "u64", "=l", globaltimer)

#undef KAT_SPECIAL_REGISTER

} // namespace special_registers
} // namespace ptx
} // namespace kat

#endif
