// PTX instructions that CUDA C++ has no intrinsic for, one function each.
#ifndef KAT_ON_DEVICE_PTX_MISCELLANY_CUH
#define KAT_ON_DEVICE_PTX_MISCELLANY_CUH

#include <kat/on_device/common.cuh>

namespace kat {
namespace ptx {

// Aborts the kernel.
KAT_FD void trap() {
    asm volatile("trap;" ::: "memory");
}
// Ends the calling thread.
KAT_FD void exit() {
    asm volatile("exit;" ::: "memory");
}

#define KAT_ISSPACEP(name, space)                                                                                      \
    KAT_FD int name(const void *pointer) {                                                                             \
        int result;                                                                                                    \
        asm("{ .reg .pred p; isspacep." space " p, %1; selp.b32 %0, 1, 0, p; }" : "=r"(result) : "l"(pointer));        \
        return result;                                                                                                 \
    }
KAT_ISSPACEP(is_in_const_memory, "const")
KAT_ISSPACEP(is_in_global_memory, "global")
KAT_ISSPACEP(is_in_local_memory, "local")
KAT_ISSPACEP(is_in_shared_memory, "shared")
#undef KAT_ISSPACEP

// bfind: the position of the highest bit that differs from the sign, or 0xFFFFFFFF.
// bfe: a bit field, sign-extended for a signed type.
#define KAT_BFIND_AND_BFE(Type, suffix, constraint)                                                                    \
    KAT_FD unsigned bfind(Type value) {                                                                                \
        unsigned position;                                                                                             \
        asm("bfind." suffix " %0, %1;" : "=r"(position) : constraint(value));                                          \
        return position;                                                                                               \
    }                                                                                                                  \
    KAT_FD Type bfe(Type bits, unsigned start, unsigned num_bits) {                                                    \
        Type field;                                                                                                    \
        asm("bfe." suffix " %0, %1, %2, %3;" : "=" constraint(field) : constraint(bits), "r"(start), "r"(num_bits));   \
        return field;                                                                                                  \
    }
KAT_BFIND_AND_BFE(int, "s32", "r")
KAT_BFIND_AND_BFE(unsigned, "u32", "r")
KAT_BFIND_AND_BFE(long, "s64", "l")
KAT_BFIND_AND_BFE(unsigned long, "u64", "l")
KAT_BFIND_AND_BFE(long long, "s64", "l")
KAT_BFIND_AND_BFE(unsigned long long, "u64", "l")
#undef KAT_BFIND_AND_BFE

// bfi: `existing` with a field replaced by the low bits of `bits_to_insert`.
#define KAT_BFI(Type, suffix, constraint)                                                                              \
    KAT_FD Type bfi(Type bits_to_insert, Type existing, unsigned start, unsigned num_bits) {                           \
        Type result;                                                                                                   \
        asm("bfi." suffix " %0, %1, %2, %3, %4;"                                                                       \
            : "=" constraint(result)                                                                                   \
            : constraint(bits_to_insert), constraint(existing), "r"(start), "r"(num_bits));                            \
        return result;                                                                                                 \
    }
KAT_BFI(unsigned, "b32", "r")
KAT_BFI(unsigned long, "b64", "l")
KAT_BFI(unsigned long long, "b64", "l")
#undef KAT_BFI

// prmt: four bytes picked from the eight of `second:first`.
#define KAT_PRMT(name, mode)                                                                                           \
    KAT_FD unsigned name(unsigned first, unsigned second, unsigned selectors) {                                        \
        unsigned result;                                                                                               \
        asm("prmt.b32" mode " %0, %1, %2, %3;" : "=r"(result) : "r"(first), "r"(second), "r"(selectors));              \
        return result;                                                                                                 \
    }
KAT_PRMT(prmt, "")
KAT_PRMT(prmt_forward_4_extract, ".f4e")
KAT_PRMT(prmt_backward_4_extract, ".b4e")
KAT_PRMT(prmt_replicate_8, ".rc8")
KAT_PRMT(prmt_replicate_16, ".rc16")
KAT_PRMT(prmt_edge_clamp_left, ".ecl")
KAT_PRMT(prmt_edge_clamp_right, ".ecr")
KAT_PRMT(prmt_edge_clam_left, ".ecl") // cuda-kat's spelling
KAT_PRMT(prmt_edge_clam_right, ".ecr")
#undef KAT_PRMT

// sad: addend + |x - y|.
#define KAT_SAD(Type, suffix, constraint)                                                                              \
    KAT_FD detail::make_unsigned_t<Type> sad(Type x, Type y, detail::make_unsigned_t<Type> addend) {                   \
        detail::make_unsigned_t<Type> sum;                                                                             \
        asm("sad." suffix " %0, %1, %2, %3;"                                                                           \
            : "=" constraint(sum)                                                                                      \
            : constraint(x), constraint(y), constraint(addend));                                                       \
        return sum;                                                                                                    \
    }
KAT_SAD(short, "s16", "h")
KAT_SAD(unsigned short, "u16", "h")
KAT_SAD(int, "s32", "r")
KAT_SAD(unsigned, "u32", "r")
KAT_SAD(long, "s64", "l")
KAT_SAD(unsigned long, "u64", "l")
KAT_SAD(long long, "s64", "l")
KAT_SAD(unsigned long long, "u64", "l")
#undef KAT_SAD

} // namespace ptx
} // namespace kat

#endif
