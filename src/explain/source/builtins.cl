/* OpenCL C's built-in functions, as far as addresses and branches are made of them, for clang's NVPTX target. The
 * others stay calls of functions that nothing defines. */
#define LATHE_BY_AXIS(name, axis)                                                                                      \
    (size_t)((axis) == 0   ? __nvvm_read_ptx_sreg_##name##_x()                                                         \
             : (axis) == 1 ? __nvvm_read_ptx_sreg_##name##_y()                                                         \
                           : __nvvm_read_ptx_sreg_##name##_z())
#define get_local_id(axis) LATHE_BY_AXIS(tid, axis)
#define get_local_size(axis) LATHE_BY_AXIS(ntid, axis)
#define get_group_id(axis) LATHE_BY_AXIS(ctaid, axis)
#define get_num_groups(axis) LATHE_BY_AXIS(nctaid, axis)
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))
#define get_global_offset(axis) ((size_t)0)
#define barrier(flags) __syncthreads()
#define work_group_barrier(...) __syncthreads()

#define LATHE_BUILTIN __attribute__((overloadable, always_inline))

/* clang-format off */
#define LATHE_ORDER(T) \
    LATHE_BUILTIN T min(T a, T b) { return b < a ? b : a; } \
    LATHE_BUILTIN T max(T a, T b) { return a < b ? b : a; } \
    LATHE_BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }
LATHE_ORDER(int) LATHE_ORDER(uint) LATHE_ORDER(long) LATHE_ORDER(ulong) LATHE_ORDER(float) LATHE_ORDER(double)

#define LATHE_ATOMICS(T, space) \
    LATHE_BUILTIN T atomic_add(volatile space T *at, T x) { return __sync_fetch_and_add(at, x); } \
    LATHE_BUILTIN T atomic_sub(volatile space T *at, T x) { return __sync_fetch_and_add(at, -x); } \
    LATHE_BUILTIN T atomic_inc(volatile space T *at) { return __sync_fetch_and_add(at, 1); } \
    LATHE_BUILTIN T atomic_dec(volatile space T *at) { return __sync_fetch_and_add(at, -1); } \
    LATHE_BUILTIN T atomic_or(volatile space T *at, T x) { return __sync_fetch_and_or(at, x); } \
    LATHE_BUILTIN T atomic_and(volatile space T *at, T x) { return __sync_fetch_and_and(at, x); } \
    LATHE_BUILTIN T atomic_xor(volatile space T *at, T x) { return __sync_fetch_and_xor(at, x); } \
    LATHE_BUILTIN T atomic_xchg(volatile space T *at, T x) { return __sync_lock_test_and_set(at, x); } \
    LATHE_BUILTIN T atomic_cmpxchg(volatile space T *at, T old, T x) { return __sync_val_compare_and_swap(at, old, x); }
#define LATHE_EXTREME(T, space, name, opcode) \
    LATHE_BUILTIN T name(volatile space T *at, T x) { \
        T old; \
        __asm__ volatile(opcode " %0, [%1], %2;" : "=r"(old) : "l"(at), "r"(x) : "memory"); \
        return old; \
    }
#define LATHE_EXTREMES(T, space, in_ptx, type) \
    LATHE_EXTREME(T, space, atomic_min, "atom." in_ptx ".min." type) \
    LATHE_EXTREME(T, space, atomic_max, "atom." in_ptx ".max." type)
#define LATHE_INTEGER(T, type) \
    LATHE_ATOMICS(T, global) LATHE_ATOMICS(T, local) \
    LATHE_EXTREMES(T, global, "global", type) LATHE_EXTREMES(T, local, "shared", type) \
    LATHE_BUILTIN T mul24(T a, T b) { return a * b; } \
    LATHE_BUILTIN T mad24(T a, T b, T c) { return a * b + c; }
LATHE_INTEGER(int, "s32") LATHE_INTEGER(uint, "u32")
LATHE_BUILTIN uint abs(int x) { return x < 0 ? -x : x; }

#define LATHE_REAL(T, f) \
    LATHE_BUILTIN T fma(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
    LATHE_BUILTIN T mad(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
    LATHE_BUILTIN T fmin(T a, T b) { return __builtin_fmin##f(a, b); } \
    LATHE_BUILTIN T fmax(T a, T b) { return __builtin_fmax##f(a, b); } \
    LATHE_BUILTIN T fabs(T x) { return __builtin_fabs##f(x); } \
    LATHE_BUILTIN T floor(T x) { return __builtin_floor##f(x); } \
    LATHE_BUILTIN T ceil(T x) { return __builtin_ceil##f(x); }
LATHE_REAL(float, f) LATHE_REAL(double, )
LATHE_BUILTIN double sqrt(double x) { return __builtin_sqrt(x); }

#define LATHE_SPECIAL(name, value) \
    LATHE_BUILTIN float name(float x) { return value; } \
    LATHE_BUILTIN float native_##name(float x) { return value; }
LATHE_SPECIAL(sqrt, __nvvm_sqrt_approx_f(x)) LATHE_SPECIAL(rsqrt, __nvvm_rsqrt_approx_f(x))
LATHE_SPECIAL(exp, __nvvm_ex2_approx_f(x * M_LOG2E_F)) LATHE_SPECIAL(log, __nvvm_lg2_approx_f(x) * M_LN2_F)
LATHE_SPECIAL(sin, __nvvm_sin_approx_f(x)) LATHE_SPECIAL(cos, __nvvm_cos_approx_f(x))

#define LATHE_VECTOR_IN(T, n, space) \
    LATHE_BUILTIN T##n vload##n(size_t i, const space T *at) { return ((const space T##n *)at)[i]; } \
    LATHE_BUILTIN void vstore##n(T##n x, size_t i, space T *at) { ((space T##n *)at)[i] = x; }
#define LATHE_VECTOR(T, n) LATHE_VECTOR_IN(T, n, global) LATHE_VECTOR_IN(T, n, local)
#define LATHE_VECTORS(T) LATHE_VECTOR(T, 2) LATHE_VECTOR(T, 4) LATHE_VECTOR(T, 8) LATHE_VECTOR(T, 16)
LATHE_VECTORS(float) LATHE_VECTORS(double) LATHE_VECTORS(int) LATHE_VECTORS(uint) LATHE_VECTORS(uchar)
