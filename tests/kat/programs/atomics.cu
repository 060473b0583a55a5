// Each atomic operation's old value, new value and neighbours, and then its behaviour when a block contends for it.
#include "probe.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <kat/on_device/atomics.cuh>

namespace atomic = kat::atomic;

// Does `call` on the thread's own cell; `formula` is the new value. Sums stay small enough to be exact in bfloat16.
#define STEP(call, formula)                                                                                            \
    SAME(Number(atomic::call), old);                                                                                   \
    HOST(old = Number(formula);)                                                                                       \
    SAME(Number(*cell), old)

template <typename T>
BOTH T *own_cell(Probe &t) {
    return reinterpret_cast<T *>(t.workspace + 64 * t.id) + 1 + t.id % 4;
}

template <typename T, typename Number = T>
BOTH void arithmetic(Probe &t) {
    const Number x = Number(t.bits(0) % 50), y = Number(t.bits(1) % 50);
    DEVICE(T *cell = own_cell<T>(t); cell[-1] = T(Number(77)); cell[0] = T(Number(60)); cell[1] = T(Number(99));)
    HOST(Number old = 60;)
    STEP(add(cell, T(x)), old + x);
    STEP(subtract(cell, T(y)), old - y);
    STEP(min(cell, T(y)), std::min(old, y));
    STEP(max(cell, T(x)), std::max(old, x));
    STEP(compare_and_swap(cell, T(x), T(y)), old == x ? y : old);
    STEP(exchange(cell, T(Number(t.id % 7))), t.id % 7);
    STEP(increment(cell, T(Number(4))), old >= 4 ? 0 : old + 1);
    STEP(decrement(cell, T(Number(2))), old == 0 || old > 2 ? 2 : old - 1);
    STEP(increment(cell), old + 1);
    STEP(decrement(cell), old - 1);
    STEP(apply([](T was, Number more) { return T(Number(Number(was) * 2 + more)); }, cell, x), old * 2 + x);
    SAME(Number(atomic::apply_atomically([](T was) { return T(Number(Number(was) + 1)); }, cell)), Number(old + 1));
    SAME(Number(atomic::apply_atomically(cell, [](T was) { return T(Number(Number(was) + 1)); })), Number(old + 2));
    HOLDS(Number(cell[-1]) == 77 && Number(cell[1]) == 99);
}

template <typename Number>
BOTH void bitwise(Probe &t) {
    const Number x = Number(t.bits(0)), y = Number(t.bits(1));
    const unsigned index = t.id % (8 * sizeof(Number));
    DEVICE(Number *cell = own_cell<Number>(t); cell[-1] = 77; cell[0] = x; cell[1] = 99;)
    HOST(Number old = x;)
    STEP(min(cell, y), std::min(old, y));
    STEP(max(cell, Number(~x)), std::max(old, Number(~x)));
    STEP(add(cell, y), u64(old) + u64(y));
    STEP(bitwise_xor(cell, x), old ^ x);
    STEP(bitwise_and(cell, y), old & y);
    STEP(set_bit(cell, index), u64(old) | 1ull << index);
    STEP(bitwise_not(cell), ~old);
    STEP(bitwise_or(cell, x), old | x);
    STEP(unset_bit(cell, index), u64(old) & ~(1ull << index));
    STEP(logical_and(cell, t.id & 2), old != 0 && (t.id & 2));
    STEP(logical_or(cell, t.id & 4), old != 0 || (t.id & 4));
    STEP(logical_xor(cell, t.id & 8), (old != 0) != bool(t.id & 8));
    STEP(logical_not(cell), old == 0);
    HOLDS(cell[-1] == 77 && cell[1] == 99);
}

// Four adjacent counters, so that narrow ones share a word.
template <typename T, typename Number = T>
BOTH void contended(Probe &t, unsigned DEVICE(slot)) {
    DEVICE(T *counters = reinterpret_cast<T *>(t.workspace + workspace_bytes - 64 * slot);
           atomic::add(counters + t.id % 2, T(Number(1))); atomic::max(counters + 2, T(Number(t.id)));
           atomic::increment(counters + 3, T(Number(9))); __syncthreads();)
    SAME(Number(counters[t.id % 4]), Number(t.id % 4 < 2    ? (t.size + 1 - t.id % 2) / 2
                                            : t.id % 4 == 2 ? t.size - 1
                                                            : t.size % 10));
}

BOTH void special_cases(Probe &t) {
    DEVICE(float *number = own_cell<float>(t); *number = __int_as_float(0x7FC00000 + t.seed);)
    SAME(atomic::max(number, 3) != 3 ? *number : 0, 3.0f); // a stored NaN neither spins nor wins
    DEVICE(long *wide = own_cell<long>(t); *wide = 5; atomicAdd(wide, -7);
           atomicAdd(reinterpret_cast<unsigned long *>(wide), 1);)
    SAME(*wide, -1);
    DEVICE(__half2 *pair = own_cell<__half2>(t); *pair = __floats2half2_rn(1, 2);
           atomic::add(pair, __floats2half2_rn(10, 20));)
    SAME(__low2float(*pair) * 100 + __high2float(*pair), 1122.0f);
    DEVICE(__shared__ short in_shared[2]; if (t.id == 0) in_shared[0] = in_shared[1] = 0; __syncthreads();
           atomic::subtract(in_shared + 1, 2); __syncthreads();)
    SAME(in_shared[0] + in_shared[1], -2 * int(t.size));
}

BOTH void checks(Probe &t) {
    arithmetic<unsigned char>(t);
    arithmetic<short>(t);
    arithmetic<int>(t);
    arithmetic<unsigned long>(t);
    arithmetic<float>(t);
    arithmetic<double>(t);
    arithmetic<__half, float>(t);
    arithmetic<__nv_bfloat16, float>(t);
    bitwise<signed char>(t);
    bitwise<unsigned>(t);
    bitwise<long long>(t);
    contended<char>(t, 1);
    contended<long>(t, 2);
    contended<float>(t, 3);
    contended<__half, float>(t, 4);
    contended<__nv_bfloat16, float>(t, 5);
    special_cases(t);
}

LAUNCHES({{2, 1, 1}, {117, 1, 1}})
