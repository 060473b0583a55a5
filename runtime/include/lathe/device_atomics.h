/* CUDA's atomic functions. Each returns the old value. The _block and _system forms are the device-wide one; the
 * latter's fence tells the runtime that the kernel shares memory with the host while it runs. */
#pragma once

#define __LATHE_ATOMIC_SCOPES(name, T, parameters, ...)                                                                \
    __LATHE_FUNCTION(T, name, parameters, __VA_ARGS__)                                                                 \
    __LATHE_FUNCTION(T, name##_block, parameters, __VA_ARGS__)                                                         \
    __LATHE_FUNCTION(T, name##_system, parameters, __threadfence_system(), __VA_ARGS__)

/* As is the type in which clang's builtin works. */
#define __LATHE_ATOMIC(name, T, builtin, As)                                                                           \
    __LATHE_ATOMIC_SCOPES(name, T, (T * address, T value),                                                             \
                          __builtin_bit_cast(T, __nvvm_atom_##builtin((As *)address, __builtin_bit_cast(As, value))))

#define __LATHE_INTEGER_ATOMICS(T, As, suffix, ordered_suffix)                                                         \
    __LATHE_ATOMIC(atomicExch, T, xchg_gen_##suffix, As)                                                               \
    __LATHE_ATOMIC(atomicAnd, T, and_gen_##suffix, As)                                                                 \
    __LATHE_ATOMIC(atomicOr, T, or_gen_##suffix, As)                                                                   \
    __LATHE_ATOMIC(atomicXor, T, xor_gen_##suffix, As)                                                                 \
    __LATHE_ATOMIC(atomicMin, T, min_gen_##ordered_suffix, T)                                                          \
    __LATHE_ATOMIC(atomicMax, T, max_gen_##ordered_suffix, T)

#define __LATHE_COUNTING_ATOMICS(T, As, suffix)                                                                        \
    __LATHE_ATOMIC(atomicAdd, T, add_gen_##suffix, As)                                                                 \
    __LATHE_ATOMIC_SCOPES(atomicCAS, T, (T * address, T expected, T value),                                            \
                          __nvvm_atom_cas_gen_##suffix((As *)address, expected, value))

__LATHE_INTEGER_ATOMICS(int, int, i, i)
__LATHE_INTEGER_ATOMICS(unsigned, int, i, ui)
__LATHE_INTEGER_ATOMICS(long long, long long, ll, ll)
__LATHE_INTEGER_ATOMICS(unsigned long long, long long, ll, ull)
__LATHE_COUNTING_ATOMICS(int, int, i)
__LATHE_COUNTING_ATOMICS(unsigned, int, i)
__LATHE_COUNTING_ATOMICS(unsigned long long, long long, ll)
__LATHE_ATOMIC_SCOPES(atomicSub, int, (int *address, int value), atomicAdd(address, (int)(0U - value)))
__LATHE_ATOMIC_SCOPES(atomicSub, unsigned, (unsigned *address, unsigned value), atomicAdd(address, 0U - value))
__LATHE_ATOMIC(atomicInc, unsigned, inc_gen_ui, unsigned)
__LATHE_ATOMIC(atomicDec, unsigned, dec_gen_ui, unsigned)
__LATHE_ATOMIC(atomicAdd, float, add_gen_f, float)
__LATHE_ATOMIC(atomicExch, float, xchg_gen_i, int)

/* A template, so that programs written before Pascal may define their own. */
#define __LATHE_DOUBLE_ATOMIC(name, before)                                                                            \
    template <class = void>                                                                                            \
    __LATHE_FUNCTION(double, name, (double *address, double value), before, __nvvm_atom_add_gen_d(address, value))
__LATHE_DOUBLE_ATOMIC(atomicAdd, (void)0)
__LATHE_DOUBLE_ATOMIC(atomicAdd_block, (void)0)
__LATHE_DOUBLE_ATOMIC(atomicAdd_system, __threadfence_system())

static __LATHE_DEVICE unsigned short atomicCAS(unsigned short *address, unsigned short expected, unsigned short value) {
    unsigned short old;
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;" : "=h"(old) : "l"(address), "h"(expected), "h"(value) : "memory");
    return old;
}
