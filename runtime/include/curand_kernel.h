/* cuRAND's device interface for XORWOW (Marsaglia, 2003) and Philox 4x32-10 (Salmon and others, 2011). The integers
 * are those that CUDA gives for the same seed. The host can call it too. */
#pragma once
#pragma GCC system_header

#include "cuda_runtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Box and Muller's method makes normal values in pairs. */
struct __lathe_spare_normals {
    int has_float, has_double; /* ints, so that a state has the size that it has in CUDA */
    float spare_float;
    double spare_double;
};

typedef struct curandStateXORWOW {
    unsigned d, v[5];
    __lathe_spare_normals normals;
} curandStateXORWOW_t, curandState, curandState_t;

typedef struct curandStatePhilox4_32_10 {
    unsigned long long position, subsequence, seed; /* the position counts blocks of four */
    unsigned output[4], used;
    __lathe_spare_normals normals;
} curandStatePhilox4_32_10_t;

static __LATHE_BOTH unsigned curand(curandStateXORWOW *state) {
    unsigned *v = state->v, t = v[0] ^ v[0] >> 2;
    v[0] = v[1], v[1] = v[2], v[2] = v[3], v[3] = v[4];
    v[4] ^= v[4] << 4 ^ t ^ t << 1;
    return v[4] + (state->d += 362437);
}

/* A step of XORWOW is linear over GF(2), so n steps are the polynomial x^n, modulo the step's characteristic
 * polynomial of degree 160. */
struct __lathe_jump {
    unsigned bits[5];
};

/* The sum of step^i(value) over the jump's terms x^i. */
template <class Step>
static __LATHE_BOTH __lathe_jump __lathe_apply_jump(__lathe_jump jump, __lathe_jump value, Step step) {
    __lathe_jump sum = {};
#pragma nounroll
    for (int term = 0; term < 160; term++) {
        unsigned present = 0U - (jump.bits[0] & 1);
        for (int i = 0; i < 5; i++) {
            sum.bits[i] ^= value.bits[i] & present;
            jump.bits[i] = jump.bits[i] >> 1 | (i < 4 ? jump.bits[i + 1] << 31 : 0);
        }
        step(value.bits);
    }
    return sum;
}

static inline __host__ __device__ void __lathe_repeat_jump(__lathe_jump jump, unsigned long long count, unsigned *v) {
    __lathe_jump value = {{v[0], v[1], v[2], v[3], v[4]}};
    while (count) {
        if (count & 1)
            value = __lathe_apply_jump(jump, value, [](unsigned *words) {
                curandStateXORWOW state = {0, {words[0], words[1], words[2], words[3], words[4]}};
                curand(&state);
                for (int i = 0; i < 5; i++)
                    words[i] = state.v[i];
            });
        if (count >>= 1)
            jump = __lathe_apply_jump(jump, jump, [](unsigned *words) {
                const unsigned modulus[] = {0x00060001, 0x08610030, 0x00062121, 0x0F3C0035, 0x00000F0E};
                unsigned overflow = 0U - (words[4] >> 31);
                for (int i = 4; i >= 0; i--)
                    words[i] = (words[i] << 1 | (i ? words[i - 1] >> 31 : 0)) ^ (modulus[i] & overflow);
            });
    }
    for (int i = 0; i < 5; i++)
        v[i] = value.bits[i];
}

static __LATHE_BOTH void skipahead(unsigned long long count, curandStateXORWOW *state) {
    __lathe_repeat_jump({{2}}, count, state->v);
    state->d += 362437 * (unsigned)count;
}

/* Subsequences lie 2^67 steps apart. */
static __LATHE_BOTH void skipahead_sequence(unsigned long long count, curandStateXORWOW *state) {
    __lathe_repeat_jump({{0x26294934, 0x77BBC248, 0x1A87DAD0, 0x930052D4, 0x947E6DD2}}, count, state->v);
}

static __LATHE_BOTH void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset,
                                     curandStateXORWOW *state) {
    unsigned a = 1099087573U * ((unsigned)seed ^ 0xAAD26B49), b = 2591861531U * ((unsigned)(seed >> 32) ^ 0xF7DCEFDD);
    *state = {6615241 + a + b, {123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a}};
    skipahead_sequence(subsequence, state);
    skipahead(offset, state);
}

static __LATHE_BOTH void skipahead(unsigned long long count, curandStatePhilox4_32_10 *state) {
    state->used += count % 4;
    state->position += count / 4 + state->used / 4;
    state->used %= 4;
    unsigned a = state->position, b = state->position >> 32, c = state->subsequence, d = state->subsequence >> 32;
    unsigned low_key = state->seed, high_key = state->seed >> 32;
    for (int round = 0; round < 10; round++, low_key += 0x9E3779B9, high_key += 0xBB67AE85) {
        unsigned long long first = 0xD2511F53ULL * a, second = 0xCD9E8D57ULL * c;
        a = (unsigned)(second >> 32) ^ b ^ low_key, b = second, c = (unsigned)(first >> 32) ^ d ^ high_key, d = first;
    }
    state->output[0] = a, state->output[1] = b, state->output[2] = c, state->output[3] = d;
}

static __LATHE_BOTH void curand_init(unsigned long long seed, unsigned long long subsequence, unsigned long long offset,
                                     curandStatePhilox4_32_10 *state) {
    *state = {0, subsequence, seed};
    skipahead(offset, state);
}

static __LATHE_BOTH unsigned curand(curandStatePhilox4_32_10 *state) {
    unsigned value = state->output[state->used];
    if (++state->used == 4)
        skipahead(0, state);
    return value;
}

/* Uniform values lie in (0, 1]. */
template <class State>
static __LATHE_BOTH float curand_uniform(State *state) {
    return curand(state) * 0x1p-32F + 0x1p-33F;
}

template <class State>
static __LATHE_BOTH double __lathe_uniform_53(State *state) {
    unsigned long long low = curand(state), high = curand(state);
    return (low ^ high << 21) * 0x1p-53 + 0x1p-54;
}

__LATHE_SHARED(double, curand_uniform_double, (curandStateXORWOW * state), __lathe_uniform_53(state))
__LATHE_SHARED(double, curand_uniform_double, (curandStatePhilox4_32_10 * state), curand(state) * 0x1p-32 + 0x1p-32)

#define __LATHE_NORMALS(T, suffix, uniform)                                                                            \
    template <class State>                                                                                             \
    static __LATHE_BOTH T##2 curand_normal2##suffix(State *state) {                                                    \
        T radius = sqrt(-2 * log(uniform(state))), angle = (T)(2 * M_PI) * uniform(state);                             \
        return make_##T##2(radius * sin(angle), radius * cos(angle));                                                  \
    }                                                                                                                  \
    template <class State>                                                                                             \
    static __LATHE_BOTH T curand_normal##suffix(State *state) {                                                        \
        if (!(state->normals.has_##T = !state->normals.has_##T))                                                       \
            return state->normals.spare_##T;                                                                           \
        T##2 pair = curand_normal2##suffix(state);                                                                     \
        state->normals.spare_##T = pair.y;                                                                             \
        return pair.x;                                                                                                 \
    }                                                                                                                  \
    template <class State>                                                                                             \
    __LATHE_SHARED(T, curand_log_normal##suffix, (State * state, T mean, T deviation),                                 \
                   exp(mean + deviation * curand_normal##suffix(state)))
__LATHE_NORMALS(float, , curand_uniform)
__LATHE_NORMALS(double, _double, __lathe_uniform_53)

#define __LATHE_FOUR_RANDOM(T, name, one)                                                                              \
    __LATHE_SHARED(T, name, (curandStatePhilox4_32_10 * state), {one(state), one(state), one(state), one(state)})
__LATHE_FOUR_RANDOM(uint4, curand4, curand)
__LATHE_FOUR_RANDOM(float4, curand_uniform4, curand_uniform)

static __LATHE_BOTH float4 curand_normal4(curandStatePhilox4_32_10 *state) {
    float2 first = curand_normal2(state), second = curand_normal2(state);
    return {first.x, first.y, second.x, second.y};
}

#include "curand.h"
