/* Barriers, votes, shuffles, matches and reductions. The forms without a mask, which CUDA 9 deprecated, act on the
 * lanes that are active. (__syncthreads itself is built into clang.) */
#pragma once

__LATHE_FUNCTION(int, __syncthreads_count, (int predicate), __LATHE_ORDERED(__nvvm_bar0_popc(predicate)))
__LATHE_FUNCTION(int, __syncthreads_and, (int predicate), __LATHE_ORDERED(__nvvm_bar0_and(predicate)))
__LATHE_FUNCTION(int, __syncthreads_or, (int predicate), __LATHE_ORDERED(__nvvm_bar0_or(predicate)))
__LATHE_FUNCTION(void, __prof_trigger, (int counter), (void)counter) /* only a profiler would see it */
__LATHE_FUNCTION(void, __syncwarp, (unsigned mask = ~0U), __LATHE_ORDERED(__nvvm_bar_warp_sync(mask)))
__LATHE_FUNCTION(unsigned, __lathe_lane_id, (), __nvvm_read_ptx_sreg_laneid())

static __LATHE_DEVICE unsigned __activemask() {
    unsigned mask;
    asm volatile("activemask.b32 %0;" : "=r"(mask));
    return mask;
}

__LATHE_FUNCTION(int, __all_sync, (unsigned mask, int predicate), __nvvm_vote_all_sync(mask, predicate))
__LATHE_FUNCTION(int, __any_sync, (unsigned mask, int predicate), __nvvm_vote_any_sync(mask, predicate))
__LATHE_FUNCTION(int, __uni_sync, (unsigned mask, int predicate), __nvvm_vote_uni_sync(mask, predicate))
__LATHE_FUNCTION(unsigned, __ballot_sync, (unsigned mask, int predicate), __nvvm_vote_ballot_sync(mask, predicate))
__LATHE_FUNCTION(int, __all, (int predicate), __all_sync(__activemask(), predicate))
__LATHE_FUNCTION(int, __any, (int predicate), __any_sync(__activemask(), predicate))
__LATHE_FUNCTION(unsigned, __ballot, (int predicate), __ballot_sync(__activemask(), predicate))

/* PTX packs the mask of the lane bits that name a segment above the last lane that may be read. */
#define __LATHE_SHUFFLE_CONTROL(last_lane) ((32 - width) << 8 | (last_lane))

#define __LATHE_SHUFFLE_OF(T, name, Lane, ...)                                                                         \
    __LATHE_FUNCTION(T, name##_sync, (unsigned mask, T value, Lane lane, int width = 32), __VA_ARGS__)                 \
    __LATHE_FUNCTION(T, name, (T value, Lane lane, int width = 32), name##_sync(__activemask(), value, lane, width))

#define __LATHE_SHUFFLE_AS(T, As, name, Lane)                                                                          \
    __LATHE_SHUFFLE_OF(T, name, Lane,                                                                                  \
                       __builtin_bit_cast(T, name##_sync(mask, __builtin_bit_cast(As, value), lane, width)))

#define __LATHE_SHUFFLE(name, mode, Lane, last_lane)                                                                   \
    __LATHE_SHUFFLE_OF(int, name, Lane,                                                                                \
                       __nvvm_shfl_sync_##mode##_i32(mask, value, lane, __LATHE_SHUFFLE_CONTROL(last_lane)))           \
    __LATHE_SHUFFLE_OF(float, name, Lane,                                                                              \
                       __nvvm_shfl_sync_##mode##_f32(mask, value, lane, __LATHE_SHUFFLE_CONTROL(last_lane)))           \
    __LATHE_SHUFFLE_AS(unsigned, int, name, Lane)                                                                      \
    __LATHE_SHUFFLE_OF(unsigned long long, name, Lane,                                                                 \
                       (unsigned long long)name##_sync(mask, (unsigned)(value >> 32), lane, width) << 32 |             \
                           name##_sync(mask, (unsigned)value, lane, width))                                            \
    __LATHE_SHUFFLE_AS(long long, unsigned long long, name, Lane)                                                      \
    __LATHE_SHUFFLE_AS(long, unsigned long long, name, Lane)                                                           \
    __LATHE_SHUFFLE_AS(unsigned long, unsigned long long, name, Lane)                                                  \
    __LATHE_SHUFFLE_AS(double, unsigned long long, name, Lane)

__LATHE_SHUFFLE(__shfl, idx, int, 31)
__LATHE_SHUFFLE(__shfl_up, up, unsigned, 0)
__LATHE_SHUFFLE(__shfl_down, down, unsigned, 31)
__LATHE_SHUFFLE(__shfl_xor, bfly, int, 31)

#define __LATHE_MATCH(T, Bits, width, constraint)                                                                      \
    static __LATHE_DEVICE unsigned __match_any_sync(unsigned mask, T value) {                                          \
        unsigned peers;                                                                                                \
        asm volatile("match.any.sync.b" #width " %0, %1, %2;"                                                          \
                     : "=r"(peers)                                                                                     \
                     : constraint(__builtin_bit_cast(Bits, value)), "r"(mask));                                        \
        return peers;                                                                                                  \
    }                                                                                                                  \
    static __LATHE_DEVICE unsigned __match_all_sync(unsigned mask, T value, int *all_equal) {                          \
        *all_equal = __match_any_sync(mask, value) == __ballot_sync(mask, 1);                                          \
        return *all_equal ? mask : 0;                                                                                  \
    }

__LATHE_MATCH(int, int, 32, "r")
__LATHE_MATCH(unsigned, int, 32, "r")
__LATHE_MATCH(float, int, 32, "r")
__LATHE_MATCH(long, long, 64, "l")
__LATHE_MATCH(unsigned long, long, 64, "l")
__LATHE_MATCH(long long, long, 64, "l")
__LATHE_MATCH(unsigned long long, long, 64, "l")
__LATHE_MATCH(double, long, 64, "l")

/* A butterfly where the whole warp takes part; otherwise each member's value in turn. */
#define __LATHE_WARP_REDUCTION(name, T, combined)                                                                      \
    static inline __device__ T __reduce_##name##_sync(unsigned mask, T value) {                                        \
        unsigned members = __ballot_sync(mask, 1);                                                                     \
        T a = members == ~0U ? value : __shfl_sync(mask, value, __ffs(members) - 1), b;                                \
        if (members == ~0U) {                                                                                          \
            for (int distance = 16; distance > 0; distance /= 2) {                                                     \
                b = __shfl_xor_sync(mask, a, distance);                                                                \
                a = combined;                                                                                          \
            }                                                                                                          \
            return a;                                                                                                  \
        }                                                                                                              \
                                                                                                                       \
        for (members &= members - 1; members; members &= members - 1) {                                                \
            b = __shfl_sync(mask, value, __ffs(members) - 1);                                                          \
            a = combined;                                                                                              \
        }                                                                                                              \
        return a;                                                                                                      \
    }

__LATHE_WARP_REDUCTION(add, int, (int)((unsigned)a + b))
__LATHE_WARP_REDUCTION(add, unsigned, a + b)
__LATHE_WARP_REDUCTION(min, int, min(a, b))
__LATHE_WARP_REDUCTION(min, unsigned, min(a, b))
__LATHE_WARP_REDUCTION(max, int, max(a, b))
__LATHE_WARP_REDUCTION(max, unsigned, max(a, b))
__LATHE_WARP_REDUCTION(and, unsigned, (a & b))
__LATHE_WARP_REDUCTION(or, unsigned, a | b)
__LATHE_WARP_REDUCTION(xor, unsigned, a ^ b)
