/* CUDA's intrinsics for one thread: bit casts, conversions and arithmetic with a rounding mode, fast math, integer and
 * packed-integer operations, cache-hinted accesses, fences and address spaces. */
#pragma once

#define __LATHE_FUNCTION(R, name, parameters, ...)                                                                     \
    static __LATHE_DEVICE R name parameters {                                                                          \
        return __VA_ARGS__;                                                                                            \
    }

/* One PTX instruction as a function. Each type is followed by its register constraint. */
#define __LATHE_PTX_1(name, instruction, R, r, A, a)                                                                   \
    static __LATHE_DEVICE R name(A x) {                                                                                \
        R result;                                                                                                      \
        asm(instruction " %0, %1;" : "=" r(result) : a(x));                                                            \
        return result;                                                                                                 \
    }
#define __LATHE_PTX_2(name, instruction, T, t)                                                                         \
    static __LATHE_DEVICE T name(T x, T y) {                                                                           \
        T result;                                                                                                      \
        asm(instruction " %0, %1, %2;" : "=" t(result) : t(x), t(y));                                                  \
        return result;                                                                                                 \
    }
#define __LATHE_PTX_3(name, instruction, R, T, t)                                                                      \
    static __LATHE_DEVICE R name(T x, T y, R z) {                                                                      \
        R result;                                                                                                      \
        asm(instruction " %0, %1, %2, %3;" : "=" t(result) : t(x), t(y), t(z));                                        \
        return result;                                                                                                 \
    }

/* Bit casts */

__LATHE_FUNCTION(int, __float_as_int, (float x), __builtin_bit_cast(int, x))
__LATHE_FUNCTION(unsigned, __float_as_uint, (float x), __builtin_bit_cast(unsigned, x))
__LATHE_FUNCTION(float, __int_as_float, (int x), __builtin_bit_cast(float, x))
__LATHE_FUNCTION(float, __uint_as_float, (unsigned x), __builtin_bit_cast(float, x))
__LATHE_FUNCTION(long long, __double_as_longlong, (double x), __builtin_bit_cast(long long, x))
__LATHE_FUNCTION(double, __longlong_as_double, (long long x), __builtin_bit_cast(double, x))
__LATHE_FUNCTION(int, __double2hiint, (double x), (int)(__double_as_longlong(x) >> 32))
__LATHE_FUNCTION(int, __double2loint, (double x), (int)__double_as_longlong(x))
__LATHE_FUNCTION(double, __hiloint2double, (int high, int low),
                 __builtin_bit_cast(double, (unsigned long long)(unsigned)high << 32 | (unsigned)low))

/* Rounding modes */

#define __LATHE_ROUNDED_CONVERSIONS(mode, ptx, integer, I, i, integer_tag)                                             \
    __LATHE_PTX_1(__float2##integer##_##mode, "cvt." ptx "i" __LATHE_FTZ "." integer_tag ".f32", I, i, float, "f")     \
    __LATHE_PTX_1(__double2##integer##_##mode, "cvt." ptx "i." integer_tag ".f64", I, i, double, "d")                  \
    __LATHE_PTX_1(__##integer##2float_##mode, "cvt." ptx ".f32." integer_tag, float, "f", I, i)                        \
    __LATHE_PTX_1(__##integer##2double_##mode, "cvt." ptx ".f64." integer_tag, double, "d", I, i)

#define __LATHE_ROUNDED_ARITHMETIC(mode, ptx, letter, T, t, tag)                                                       \
    __LATHE_PTX_2(__##letter##add_##mode, "add." ptx tag, T, t)                                                        \
    __LATHE_PTX_2(__##letter##sub_##mode, "sub." ptx tag, T, t)                                                        \
    __LATHE_PTX_2(__##letter##mul_##mode, "mul." ptx tag, T, t)                                                        \
    __LATHE_PTX_2(__##letter##div_##mode, "div." ptx tag, T, t)                                                        \
    __LATHE_PTX_1(__##letter##rcp_##mode, "rcp." ptx tag, T, t, T, t)                                                  \
    __LATHE_PTX_1(__##letter##sqrt_##mode, "sqrt." ptx tag, T, t, T, t)

#define __LATHE_ROUNDED(mode, ptx)                                                                                     \
    __LATHE_ROUNDED_CONVERSIONS(mode, ptx, int, int, "r", "s32")                                                       \
    __LATHE_ROUNDED_CONVERSIONS(mode, ptx, uint, unsigned, "r", "u32")                                                 \
    __LATHE_ROUNDED_CONVERSIONS(mode, ptx, ll, long long, "l", "s64")                                                  \
    __LATHE_ROUNDED_CONVERSIONS(mode, ptx, ull, unsigned long long, "l", "u64")                                        \
    __LATHE_PTX_1(__double2float_##mode, "cvt." ptx __LATHE_FTZ ".f32.f64", float, "f", double, "d")                   \
    __LATHE_ROUNDED_ARITHMETIC(mode, ptx, f, float, "f", __LATHE_FTZ ".f32")                                           \
    __LATHE_ROUNDED_ARITHMETIC(mode, ptx, d, double, "d", ".f64")                                                      \
    __LATHE_PTX_3(__fmaf_##mode, "fma." ptx __LATHE_FTZ ".f32", float, float, "f")                                     \
    __LATHE_PTX_3(__fmaf_ieee_##mode, "fma." ptx ".f32", float, float, "f")                                            \
    __LATHE_PTX_3(__fma_##mode, "fma." ptx ".f64", double, double, "d")

__LATHE_ROUNDED(rn, "rn")
__LATHE_ROUNDED(rz, "rz")
__LATHE_ROUNDED(ru, "rp")
__LATHE_ROUNDED(rd, "rm")

/* In integers, since a device may have no doubles. With x scaled into [1, 4), the result's significand is the first
 * whose midpoint m with the next has x * m * m > 1. That product is so near 2^73 that its low word gives the sign. */
static __LATHE_DEVICE float __frsqrt_rn(float x) {
    if (!(x > 0 && x <= 0x1.FFFFFEp127F))
        return rsqrtf(x);

    int exponent;
    float fraction = frexpf(x, &exponent);
    int shift = exponent & 1 ? 1 : 2;
    float scaled = fraction * (1 << shift);

    unsigned long long square = (unsigned)(scaled * 0x1p23F), root = (unsigned)(rsqrtf(scaled) * 0x1p24F) - 8;
    while ((long long)(square * (2 * root + 1) * (2 * root + 1)) < 0)
        root++;
    return ldexpf((unsigned)root, -24 - (exponent - shift) / 2);
}

/* Fast math */

__LATHE_FUNCTION(float, __sinf, (float x), __LATHE_NVVM_FLOAT(sin_approx)(x))
__LATHE_FUNCTION(float, __cosf, (float x), __LATHE_NVVM_FLOAT(cos_approx)(x))
__LATHE_FUNCTION(float, __fdividef, (float x, float y), __LATHE_NVVM_FLOAT(div_approx)(x, y))
__LATHE_FUNCTION(float, __tanf, (float x), __fdividef(__sinf(x), __cosf(x)))
__LATHE_FUNCTION(float, __tanhf, (float x), tanhf(x))
__LATHE_FUNCTION(float, __expf, (float x), __LATHE_NVVM_FLOAT(ex2_approx)(x * 1.44269504F))
__LATHE_FUNCTION(float, __exp10f, (float x), __LATHE_NVVM_FLOAT(ex2_approx)(x * 3.32192809F))
__LATHE_FUNCTION(float, __log2f, (float x), __LATHE_NVVM_FLOAT(lg2_approx)(x))
__LATHE_FUNCTION(float, __logf, (float x), __log2f(x) * 0.693147181F)
__LATHE_FUNCTION(float, __log10f, (float x), __log2f(x) * 0.301029996F)
__LATHE_FUNCTION(float, __powf, (float x, float y), __LATHE_NVVM_FLOAT(ex2_approx)(y *__log2f(x)))
__LATHE_FUNCTION(float, __saturatef, (float x), fminf(fmaxf(x, 0), 1))
__LATHE_FUNCTION(void, __sincosf, (float x, float *sine, float *cosine), (void)(*sine = __sinf(x), *cosine = __cosf(x)))

/* Integers */

__LATHE_FUNCTION(int, __popc, (unsigned x), __builtin_popcount(x))
__LATHE_FUNCTION(int, __popcll, (unsigned long long x), __builtin_popcountll(x))
__LATHE_FUNCTION(int, __clz, (int x), x ? __builtin_clz(x) : 32)
__LATHE_FUNCTION(int, __clzll, (long long x), x ? __builtin_clzll(x) : 64)
__LATHE_FUNCTION(int, __ffs, (int x), 32 - __clz((int)(x & (0U - x))))
__LATHE_FUNCTION(int, __ffsll, (long long x), 64 - __clzll((long long)(x & (0ULL - x))))
__LATHE_FUNCTION(unsigned, __brev, (unsigned x), __builtin_bitreverse32(x))
__LATHE_FUNCTION(unsigned long long, __brevll, (unsigned long long x), __builtin_bitreverse64(x))
__LATHE_PTX_2(__mul24, "mul24.lo.s32", int, "r")
__LATHE_PTX_2(__umul24, "mul24.lo.u32", unsigned, "r")
__LATHE_PTX_2(__mulhi, "mul.hi.s32", int, "r")
__LATHE_PTX_2(__umulhi, "mul.hi.u32", unsigned, "r")
__LATHE_PTX_2(__mul64hi, "mul.hi.s64", long long, "l")
__LATHE_PTX_2(__umul64hi, "mul.hi.u64", unsigned long long, "l")
__LATHE_PTX_3(__sad, "sad.s32", unsigned, int, "r")
__LATHE_PTX_3(__usad, "sad.u32", unsigned, unsigned, "r")
__LATHE_PTX_3(__funnelshift_l, "shf.l.wrap.b32", unsigned, unsigned, "r")
__LATHE_PTX_3(__funnelshift_lc, "shf.l.clamp.b32", unsigned, unsigned, "r")
__LATHE_PTX_3(__funnelshift_r, "shf.r.wrap.b32", unsigned, unsigned, "r")
__LATHE_PTX_3(__funnelshift_rc, "shf.r.clamp.b32", unsigned, unsigned, "r")
__LATHE_FUNCTION(unsigned, __byte_perm, (unsigned x, unsigned y, unsigned s), __nvvm_prmt(x, y, s & 0x7777))
__LATHE_FUNCTION(int, __hadd, (int x, int y), (x & y) + ((x ^ y) >> 1))
__LATHE_FUNCTION(int, __rhadd, (int x, int y), (x | y) - ((x ^ y) >> 1))
__LATHE_FUNCTION(unsigned, __uhadd, (unsigned x, unsigned y), (x & y) + ((x ^ y) >> 1))
__LATHE_FUNCTION(unsigned, __urhadd, (unsigned x, unsigned y), (x | y) - ((x ^ y) >> 1))

/* The position of the offset-th set bit from base: upwards if offset is positive, else downwards. */
static inline __device__ unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0)
        return mask >> base & 1 ? base : ~0U;
    int direction = offset > 0 ? 1 : -1;
    for (unsigned bit = base; bit < 32; bit += direction)
        if (mask >> bit & 1 && (offset -= direction) == 0)
            return bit;
    return ~0U;
}

/* Packed integers: four bytes or two halves in a word. */

template <class Lane>
static __LATHE_DEVICE int __lathe_lane(unsigned word, unsigned index) {
    return (Lane)(word >> (8 * sizeof(Lane) * index));
}

template <class Lane>
static __LATHE_DEVICE int __lathe_saturate(int x) {
    constexpr int count = 1 << 8 * sizeof(Lane), lowest = Lane(-1) < 0 ? -count / 2 : 0;
    return min(max(x, lowest), lowest + count - 1);
}

/* As sums of products these make long chains of additions, on which LLVM's optimiser takes quadratic time. */
#define __LATHE_DOT_PRODUCTS(T, types, Bytes, Halves)                                                                  \
    __LATHE_PTX_3(__dp4a, "dp4a" types, T, T, "r")                                                                     \
    __LATHE_PTX_3(__dp2a_lo, "dp2a.lo" types, T, T, "r")                                                               \
    __LATHE_PTX_3(__dp2a_hi, "dp2a.hi" types, T, T, "r")                                                               \
    __LATHE_FUNCTION(T, __dp4a, (Bytes x, Bytes y, T z),                                                               \
                     __dp4a(__builtin_bit_cast(T, x), __builtin_bit_cast(T, y), z))                                    \
    __LATHE_FUNCTION(T, __dp2a_lo, (Halves x, Bytes y, T z), z + x.x * y.x + x.y * y.y)                                \
    __LATHE_FUNCTION(T, __dp2a_hi, (Halves x, Bytes y, T z), z + x.x * y.z + x.y * y.w)
__LATHE_DOT_PRODUCTS(int, ".s32.s32", char4, short2)
__LATHE_DOT_PRODUCTS(unsigned, ".u32.u32", uchar4, ushort2)

/* Templates, so that a program pays to compile only those it uses. `value` is in terms of the lanes a and b. */
#define __LATHE_LANEWISE(name, LaneType, place, value)                                                                 \
    template <class Lane = LaneType>                                                                                   \
    static __LATHE_DEVICE unsigned name(unsigned x, unsigned y = 0) {                                                  \
        unsigned result = 0, bits = 8 * sizeof(Lane);                                                                  \
        for (unsigned i = 0; i < 4 / sizeof(Lane); i++) {                                                              \
            int a = __lathe_lane<Lane>(x, i), b = __lathe_lane<Lane>(y, i);                                            \
            result += ((value) & ((1U << bits) - 1)) << (bits * i * (place));                                          \
        }                                                                                                              \
        return result;                                                                                                 \
    }
#define __LATHE_PACKED(name, sign, place, value)                                                                       \
    __LATHE_LANEWISE(__v##name##2, sign short, place, value) __LATHE_LANEWISE(__v##name##4, sign char, place, value)
#define __LATHE_PACKED_SIGNS(name, place, value)                                                                       \
    __LATHE_PACKED(name##s, signed, place, value) __LATHE_PACKED(name##u, unsigned, place, value)
#define __LATHE_PACKED_ORDER(name, test)                                                                               \
    __LATHE_PACKED_SIGNS(cmp##name, 1, -(test)) __LATHE_PACKED_SIGNS(set##name, 1, +(test))

__LATHE_PACKED(add, unsigned, 1, a + b)
__LATHE_PACKED(sub, unsigned, 1, a - b)
__LATHE_PACKED(abs, signed, 1, abs(a))
__LATHE_PACKED(neg, signed, 1, -a)
__LATHE_PACKED(absss, signed, 1, __lathe_saturate<Lane>(abs(a)))
__LATHE_PACKED(negss, signed, 1, __lathe_saturate<Lane>(-a))
__LATHE_PACKED(addss, signed, 1, __lathe_saturate<Lane>(a + b))
__LATHE_PACKED(addus, unsigned, 1, __lathe_saturate<Lane>(a + b))
__LATHE_PACKED(subss, signed, 1, __lathe_saturate<Lane>(a - b))
__LATHE_PACKED(subus, unsigned, 1, __lathe_saturate<Lane>(a - b))
__LATHE_PACKED(haddu, unsigned, 1, (a + b) >> 1)
__LATHE_PACKED(cmpeq, unsigned, 1, -(a == b))
__LATHE_PACKED(cmpne, unsigned, 1, -(a != b))
__LATHE_PACKED(seteq, unsigned, 1, +(a == b))
__LATHE_PACKED(setne, unsigned, 1, +(a != b))
__LATHE_PACKED_SIGNS(avg, 1, (a + b + (a + b >= 0)) >> 1)
__LATHE_PACKED_SIGNS(absdiff, 1, abs(a - b))
__LATHE_PACKED_SIGNS(sad, 0, abs(a - b))
__LATHE_PACKED_SIGNS(min, 1, min(a, b))
__LATHE_PACKED_SIGNS(max, 1, max(a, b))
__LATHE_PACKED_ORDER(lt, a < b)
__LATHE_PACKED_ORDER(le, a <= b)
__LATHE_PACKED_ORDER(gt, a > b)
__LATHE_PACKED_ORDER(ge, a >= b)

/* The DPX functions, for dynamic programming, on a word or on each of its halves. Sums wrap. */

#define __LATHE_DPX(name, Word, LaneType, value)                                                                       \
    template <class Lane = LaneType>                                                                                   \
    static __LATHE_BOTH Word name(Word x, Word y, Word z = 0) {                                                        \
        unsigned result = 0;                                                                                           \
        for (unsigned bits = 8 * sizeof(Lane), shift = 0; shift < 32; shift += bits) {                                 \
            Lane a = x >> shift, b = y >> shift, c = z >> shift, sum = (unsigned)a + (unsigned)b;                      \
            result |= ((unsigned)(value) & (~0U >> (32 - bits))) << shift;                                             \
        }                                                                                                              \
        return result;                                                                                                 \
    }
#define __LATHE_DPX_RELU(name, value)                                                                                  \
    __LATHE_DPX(name##_s32_relu, int, int, max(value, 0)) __LATHE_DPX(name##_s16x2_relu, unsigned, short, max(value, 0))
#define __LATHE_DPX_ALL(name, value)                                                                                   \
    __LATHE_DPX(name##_s32, int, int, value)                                                                           \
    __LATHE_DPX(name##_u32, unsigned, unsigned, value)                                                                 \
    __LATHE_DPX(name##_s16x2, unsigned, short, value)                                                                  \
    __LATHE_DPX(name##_u16x2, unsigned, unsigned short, value) __LATHE_DPX_RELU(name, value)

/* These also tell whether the first operand was taken. */
#define __LATHE_DPX_CHOICE(pick, order, sign, Word, Half)                                                              \
    __LATHE_SHARED(Word, __vib##pick##_##sign##32, (Word a, Word b, bool *first), *first = a order b, pick(a, b))      \
    static __LATHE_BOTH unsigned __vib##pick##_##sign##16x2(unsigned a, unsigned b, bool *high, bool *low) {           \
        *high = (Half)(a >> 16) order(Half)(b >> 16);                                                                  \
        *low = (Half)a order(Half) b;                                                                                  \
        return ((*high ? a : b) & 0xFFFF0000) | ((*low ? a : b) & 0xFFFF);                                             \
    }
#define __LATHE_DPX_ORDER(pick, order)                                                                                 \
    __LATHE_DPX_RELU(__vi##pick, pick(a, b))                                                                           \
    __LATHE_DPX_ALL(__vi##pick##3, pick(pick(a, b), c))                                                                \
    __LATHE_DPX_ALL(__viadd##pick, pick(sum, c))                                                                       \
    __LATHE_DPX_CHOICE(pick, order, s, int, short) __LATHE_DPX_CHOICE(pick, order, u, unsigned, unsigned short)
__LATHE_DPX_ORDER(max, >=)
__LATHE_DPX_ORDER(min, <=)

/* Memory. OpenCL has no cache hints, so these are plain accesses; those that bypass a cache are volatile. */

template <class T>
struct __lathe_same {
    typedef T type;
};

/* As much as one access moves, so that a value that another block writes is not seen in halves. */
template <unsigned bytes>
struct __lathe_piece;
#define __LATHE_PIECE(bytes, T, ...)                                                                                   \
    template <>                                                                                                        \
    struct __lathe_piece<bytes> {                                                                                      \
        typedef T type __attribute__((__VA_ARGS__));                                                                   \
    };
__LATHE_PIECE(1, unsigned char, may_alias)
__LATHE_PIECE(2, unsigned short, may_alias)
__LATHE_PIECE(4, unsigned, may_alias)
__LATHE_PIECE(8, unsigned long, may_alias)
__LATHE_PIECE(16, unsigned long, may_alias, vector_size(16))

template <class T>
static __LATHE_DEVICE T __lathe_load_fresh(const T *address) {
    typedef typename __lathe_piece<(alignof(T) < 16 ? alignof(T) : 16)>::type Piece;
    T value;
    for (unsigned i = 0; i < sizeof(T) / sizeof(Piece); i++)
        ((Piece *)&value)[i] = ((const volatile Piece *)address)[i];
    return value;
}

#define __LATHE_LOAD(name, value)                                                                                      \
    template <class T>                                                                                                 \
    __LATHE_FUNCTION(T, name, (const T *address), value)
#define __LATHE_STORE(name)                                                                                            \
    template <class T>                                                                                                 \
    __LATHE_FUNCTION(void, name, (T * address, typename __lathe_same<T>::type value), (void)(*address = value))
__LATHE_LOAD(__ldg, *address)
__LATHE_LOAD(__ldca, *address)
__LATHE_LOAD(__ldcs, *address)
__LATHE_LOAD(__ldlu, *address)
__LATHE_LOAD(__ldcg, __lathe_load_fresh(address))
__LATHE_LOAD(__ldcv, __lathe_load_fresh(address))
__LATHE_STORE(__stwb)
__LATHE_STORE(__stcg)
__LATHE_STORE(__stcs)
__LATHE_STORE(__stwt)

/* Before version 16, LLVM assumes that no intrinsic touches a variable whose address is never taken, and moves accesses
 * to such a __shared__ one across barriers. An empty asm on each side holds them in place. */
struct __lathe_ordered {
    __LATHE_DEVICE __lathe_ordered() { asm volatile("" ::: "memory"); }
    __LATHE_DEVICE ~__lathe_ordered() { asm volatile("" ::: "memory"); }
};
#if defined(__CUDA_ARCH__) && __clang_major__ < 16
#define __LATHE_ORDERED(intrinsic) (__lathe_ordered(), intrinsic)
static __LATHE_DEVICE void __lathe_syncthreads() {
    __LATHE_ORDERED(__syncthreads());
}
#define __syncthreads __lathe_syncthreads
#else
#define __LATHE_ORDERED(intrinsic) intrinsic
#endif

__LATHE_FUNCTION(void, __threadfence_block, (), __LATHE_ORDERED(__nvvm_membar_cta()))
__LATHE_FUNCTION(void, __threadfence, (), __LATHE_ORDERED(__nvvm_membar_gl()))
__LATHE_FUNCTION(void, __threadfence_system, (), __LATHE_ORDERED(__nvvm_membar_sys()))

#define __LATHE_ADDRESS_SPACE(Name, name, ptx, number)                                                                 \
    __LATHE_FUNCTION(unsigned, __is##Name, (const void *pointer), __nvvm_isspacep_##ptx(pointer))                      \
    __LATHE_FUNCTION(size_t, __cvta_generic_to_##name, (const void *pointer),                                          \
                     (size_t)(const __attribute__((address_space(number))) void *)pointer)                             \
    __LATHE_FUNCTION(void *, __cvta_##name##_to_generic, (size_t address),                                             \
                     (void *)(__attribute__((address_space(number))) void *)address)
__LATHE_ADDRESS_SPACE(Global, global, global, 1)
__LATHE_ADDRESS_SPACE(Shared, shared, shared, 3)
__LATHE_ADDRESS_SPACE(Constant, constant, const, 4)
__LATHE_ADDRESS_SPACE(Local, local, local, 5)

/* Control */

static __LATHE_DEVICE void __trap() {
    asm volatile("trap;" ::: "memory");
}

static __LATHE_DEVICE void __brkpt() {
    __trap();
}

static __LATHE_DEVICE void __nanosleep(unsigned nanoseconds) {
    asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}
