/* A 16-bit floating-point type, its pair, and their functions. This is included once for half and once for bfloat16,
 * with __LATHE_NARROW as the word in the functions' names and __LATHE_ONE and __LATHE_TWO as the types, and
 * __LATHE_OTHER as the other 16-bit type. Arithmetic is done in float, which is wide enough that rounding its result
 * again gives the correctly rounded one. */

#ifndef __LATHE_JOIN
#define __LATHE_JOIN(a, b, c) __LATHE_JOIN_EXPANDED(a, b, c)
#define __LATHE_JOIN_EXPANDED(a, b, c) a##b##c
#define __LATHE_NAME(before, after) __LATHE_JOIN(before, __LATHE_NARROW, after)
#define __LATHE_FORMAT __LATHE_NAME(__lathe_, _format)
#define __LATHE_RAW(T) __LATHE_JOIN(T, _raw, )
#define __LATHE_WIDEN(value) __LATHE_FORMAT::widen((value).__x)
#define __LATHE_FROM_BITS(bits) __LATHE_ONE(__LATHE_RAW(__LATHE_ONE){(unsigned short)(bits)})
#endif

struct __LATHE_RAW(__LATHE_ONE) {
    unsigned short x;
};

struct __align__(4) __LATHE_RAW(__LATHE_TWO) {
    unsigned short x, y;
};

#define __LATHE_INTEGER_CONVERSION(T)                                                                                  \
    __LATHE_BOTH __LATHE_ONE(T value)                                                                                  \
        : __x(sizeof(T) < 4 ? __LATHE_FORMAT::nearest((float)value) : __LATHE_FORMAT::round(value, __lathe_rn)) {}     \
    __LATHE_BOTH operator T() const {                                                                                  \
        return __lathe_whole<T>(__LATHE_WIDEN(*this), __lathe_rz);                                                     \
    }

struct __LATHE_OTHER;

struct __LATHE_ONE {
    unsigned short __x;

    __LATHE_ONE() = default;
    __host__ __device__ constexpr __LATHE_ONE(const __LATHE_RAW(__LATHE_ONE) & raw) : __x(raw.x) {}
    __LATHE_BOTH __LATHE_ONE(float value) : __x(__LATHE_FORMAT::nearest(value)) {}
    __LATHE_BOTH __LATHE_ONE(double value) : __x(__LATHE_FORMAT::round(value, __lathe_rn)) {}
    explicit __LATHE_BOTH __LATHE_ONE(const __LATHE_OTHER &value);
    __LATHE_BOTH operator __LATHE_RAW(__LATHE_ONE)() const { return {__x}; }
    __LATHE_BOTH operator float() const { return __LATHE_WIDEN(*this); }
    __LATHE_BOTH operator bool() const { return __x & 0x7FFF; }
    __LATHE_INTEGER_CONVERSION(char)
    __LATHE_INTEGER_CONVERSION(signed char)
    __LATHE_INTEGER_CONVERSION(unsigned char)
    __LATHE_INTEGER_CONVERSION(short)
    __LATHE_INTEGER_CONVERSION(unsigned short)
    __LATHE_INTEGER_CONVERSION(int)
    __LATHE_INTEGER_CONVERSION(unsigned)
    __LATHE_INTEGER_CONVERSION(long)
    __LATHE_INTEGER_CONVERSION(unsigned long)
    __LATHE_INTEGER_CONVERSION(long long)
    __LATHE_INTEGER_CONVERSION(unsigned long long)
};

struct __align__(4) __LATHE_TWO {
    __LATHE_ONE x, y;

    __LATHE_TWO() = default;
    __host__ __device__ constexpr __LATHE_TWO(const __LATHE_ONE &low, const __LATHE_ONE &high) : x(low), y(high) {}
    __LATHE_BOTH __LATHE_TWO(const __LATHE_RAW(__LATHE_TWO) & raw)
        : x(__LATHE_FROM_BITS(raw.x)), y(__LATHE_FROM_BITS(raw.y)) {}
    __LATHE_BOTH operator __LATHE_RAW(__LATHE_TWO)() const {
        return {x.__x, y.__x};
    }
};

    /* Conversions and moves */

#define __LATHE_INTEGER_ROUNDING(mode, word, T)                                                                        \
    __LATHE_SHARED(T, __LATHE_NAME(__, 2##word##_##mode), (__LATHE_ONE a),                                             \
                   __lathe_whole<T>(__LATHE_WIDEN(a), __lathe_##mode))                                                 \
    __LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__##word##2, _##mode), (T a),                                             \
                   __LATHE_FROM_BITS(__LATHE_FORMAT::round(a, __lathe_##mode)))
#define __LATHE_ROUNDINGS(mode)                                                                                        \
    __LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__float2, _##mode), (float a),                                            \
                   __lathe_##mode == __lathe_rn ? __LATHE_ONE(a)                                                       \
                                                : __LATHE_FROM_BITS(__LATHE_FORMAT::round(a, __lathe_##mode)))         \
    __LATHE_INTEGER_ROUNDING(mode, short, short)                                                                       \
    __LATHE_INTEGER_ROUNDING(mode, ushort, unsigned short)                                                             \
    __LATHE_INTEGER_ROUNDING(mode, int, int)                                                                           \
    __LATHE_INTEGER_ROUNDING(mode, uint, unsigned)                                                                     \
    __LATHE_INTEGER_ROUNDING(mode, ll, long long)                                                                      \
    __LATHE_INTEGER_ROUNDING(mode, ull, unsigned long long)
__LATHE_ROUNDINGS(rn)
__LATHE_ROUNDINGS(rz)
__LATHE_ROUNDINGS(rd)
__LATHE_ROUNDINGS(ru)

__LATHE_SHARED(signed char, __LATHE_NAME(__, 2char_rz), (__LATHE_ONE a), a)
__LATHE_SHARED(unsigned char, __LATHE_NAME(__, 2uchar_rz), (__LATHE_ONE a), a)
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__float2, ), (float a), a)
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__double2, ), (double a), a)
__LATHE_SHARED(float, __LATHE_NAME(__, 2float), (__LATHE_ONE a), a)
__LATHE_SHARED(short, __LATHE_NAME(__, _as_short), (__LATHE_ONE a), (short)a.__x)
__LATHE_SHARED(unsigned short, __LATHE_NAME(__, _as_ushort), (__LATHE_ONE a), a.__x)
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__short_as_, ), (short a), __LATHE_FROM_BITS(a))
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__ushort_as_, ), (unsigned short a), __LATHE_FROM_BITS(a))
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__float2, 2_rn), (float a), {a, a})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__floats2, 2_rn), (float a, float b), {a, b})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__float22, 2_rn), (float2 a), {a.x, a.y})
__LATHE_SHARED(float2, __LATHE_NAME(__, 22float2), (__LATHE_TWO a), make_float2(a.x, a.y))
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(make_, 2), (__LATHE_ONE a, __LATHE_ONE b), {a, b})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__halves2, 2), (__LATHE_ONE a, __LATHE_ONE b), {a, b})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__LATHE_NAME(__, 2), 2), (__LATHE_ONE a), {a, a})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__low2, 2), (__LATHE_TWO a), {a.x, a.x})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__high2, 2), (__LATHE_TWO a), {a.y, a.y})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__lows2, 2), (__LATHE_TWO a, __LATHE_TWO b), {a.x, b.x})
__LATHE_SHARED(__LATHE_TWO, __LATHE_NAME(__highs2, 2), (__LATHE_TWO a, __LATHE_TWO b), {a.y, b.y})
__LATHE_SHARED(__LATHE_TWO, __lowhigh2highlow, (__LATHE_TWO a), {a.y, a.x})
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__low2, ), (__LATHE_TWO a), a.x)
__LATHE_SHARED(__LATHE_ONE, __LATHE_NAME(__high2, ), (__LATHE_TWO a), a.y)
__LATHE_SHARED(float, __low2float, (__LATHE_TWO a), a.x)
__LATHE_SHARED(float, __high2float, (__LATHE_TWO a), a.y)

/* Arithmetic. In each `value`, x and y are the operands as floats. */

#define __LATHE_UNARY(space, name, pair_name, value)                                                                   \
    static space __LATHE_ONE name(__LATHE_ONE a) {                                                                     \
        float x = a;                                                                                                   \
        return value;                                                                                                  \
    }                                                                                                                  \
    static space __LATHE_TWO pair_name(__LATHE_TWO a) {                                                                \
        return {name(a.x), name(a.y)};                                                                                 \
    }
#define __LATHE_BINARY(name, pair_name, value)                                                                         \
    static __LATHE_BOTH __LATHE_ONE name(__LATHE_ONE a, __LATHE_ONE b) {                                               \
        float x = a, y = b;                                                                                            \
        return value;                                                                                                  \
    }                                                                                                                  \
    __LATHE_SHARED(__LATHE_TWO, pair_name, (__LATHE_TWO a, __LATHE_TWO b), {name(a.x, b.x), name(a.y, b.y)})
#define __LATHE_TERNARY(name, pair_name, value)                                                                        \
    __LATHE_SHARED(__LATHE_ONE, name, (__LATHE_ONE a, __LATHE_ONE b, __LATHE_ONE c), value)                            \
    __LATHE_SHARED(__LATHE_TWO, pair_name, (__LATHE_TWO a, __LATHE_TWO b, __LATHE_TWO c),                              \
                   {name(a.x, b.x, c.x), name(a.y, b.y, c.y)})
#define __LATHE_SATURATED(value) fminf(fmaxf(value, 0), 1)
#define __LATHE_OPERATORS(T, op, function)                                                                             \
    __LATHE_SHARED(T, operator op, (const T &a, const T &b), function(a, b))                                           \
    __LATHE_SHARED(T &, operator op##=, (T & a, const T &b), a = function(a, b))
#define __LATHE_ARITHMETIC(word, op)                                                                                   \
    __LATHE_BINARY(__h##word, __h##word##2, x op y)                                                                    \
    __LATHE_BINARY(__h##word##_rn, __h##word##2_rn, x op y)                                                            \
    __LATHE_BINARY(__h##word##_sat, __h##word##2_sat, __LATHE_SATURATED(x op y))                                       \
    __LATHE_OPERATORS(__LATHE_ONE, op, __h##word) __LATHE_OPERATORS(__LATHE_TWO, op, __h##word##2)

__LATHE_ARITHMETIC(add, +)
__LATHE_ARITHMETIC(sub, -)
__LATHE_ARITHMETIC(mul, *)
__LATHE_BINARY(__hdiv, __h2div, x / y)
__LATHE_OPERATORS(__LATHE_ONE, /, __hdiv)
__LATHE_OPERATORS(__LATHE_TWO, /, __h2div)
__LATHE_BINARY(__hmax, __hmax2, fmaxf(x, y))
__LATHE_BINARY(__hmin, __hmin2, fminf(x, y))
__LATHE_BINARY(__hmax_nan, __hmax2_nan, x != x || y != y ? NAN : fmaxf(x, y))
__LATHE_BINARY(__hmin_nan, __hmin2_nan, x != x || y != y ? NAN : fminf(x, y))
__LATHE_UNARY(__LATHE_BOTH, __hneg, __hneg2, -x)
__LATHE_UNARY(__LATHE_BOTH, __habs, __habs2, fabsf(x))
__LATHE_TERNARY(__hfma, __hfma2, __LATHE_FROM_BITS(__LATHE_FORMAT::fused(a.__x, b.__x, c.__x)))
__LATHE_TERNARY(__hfma_sat, __hfma2_sat, __LATHE_SATURATED(__hfma(a, b, c)))
__LATHE_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), 0.0F))

/* a * b + c, with each pair as a complex number. */
__LATHE_SHARED(__LATHE_TWO, __hcmadd, (__LATHE_TWO a, __LATHE_TWO b, __LATHE_TWO c),
               {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))})

#define __LATHE_STEPS(T, negate, ...)                                                                                  \
    __LATHE_SHARED(T, operator+, (const T &a), a)                                                                      \
    __LATHE_SHARED(T, operator-, (const T &a), negate(a))                                                              \
    __LATHE_SHARED(T &, operator++, (T & a), a += __VA_ARGS__)                                                         \
    __LATHE_SHARED(T &, operator--, (T & a), a -= __VA_ARGS__)                                                         \
    static __LATHE_BOTH T operator++(T &a, int) {                                                                      \
        T old = a;                                                                                                     \
        return ++a, old;                                                                                               \
    }                                                                                                                  \
    static __LATHE_BOTH T operator--(T &a, int) {                                                                      \
        T old = a;                                                                                                     \
        return --a, old;                                                                                               \
    }
__LATHE_STEPS(__LATHE_ONE, __hneg, __LATHE_ONE(1.0F))
__LATHE_STEPS(__LATHE_TWO, __hneg2, __LATHE_TWO(1.0F, 1.0F))

/* Comparisons. The forms that end in u also hold for NaN. */

#define __LATHE_TEST(word, suffix, value)                                                                              \
    static __LATHE_BOTH bool __h##word##suffix(__LATHE_ONE a, __LATHE_ONE b) {                                         \
        float x = a, y = b;                                                                                            \
        return value;                                                                                                  \
    }                                                                                                                  \
    __LATHE_SHARED(bool, __hb##word##suffix##2, (__LATHE_TWO a, __LATHE_TWO b),                                        \
                   __h##word##suffix(a.x, b.x) && __h##word##suffix(a.y, b.y))                                         \
    template <class = void> /* programs for CUDA 11, which lacks it, define their own */                               \
    __LATHE_SHARED(unsigned, __h##word##suffix##2_mask, (__LATHE_TWO a, __LATHE_TWO b),                                \
                   0xFFFFU * __h##word##suffix(a.x, b.x) | 0xFFFF0000U * __h##word##suffix(a.y, b.y))                  \
        __LATHE_SHARED(__LATHE_TWO, __h##word##suffix##2, (__LATHE_TWO a, __LATHE_TWO b),                              \
                       {(float)__h##word##suffix(a.x, b.x), (float)__h##word##suffix(a.y, b.y)})
#define __LATHE_COMPARISON(word, op)                                                                                   \
    __LATHE_TEST(word, , x op y &&x == x && y == y)                                                                    \
    __LATHE_TEST(word, u, x op y || x != x || y != y)                                                                  \
    __LATHE_SHARED(bool, operator op, (const __LATHE_ONE &a, const __LATHE_ONE &b), (float)a op(float) b)              \
    __LATHE_SHARED(bool, operator op, (const __LATHE_TWO &a, const __LATHE_TWO &b), a.x op b.x &&a.y op b.y)

__LATHE_COMPARISON(eq, ==)
__LATHE_COMPARISON(ne, !=)
__LATHE_COMPARISON(lt, <)
__LATHE_COMPARISON(le, <=)
__LATHE_COMPARISON(gt, >)
__LATHE_COMPARISON(ge, >=)
__LATHE_SHARED(bool, __hisnan, (__LATHE_ONE a), a != a)
__LATHE_SHARED(__LATHE_TWO, __hisnan2, (__LATHE_TWO a), __hneu2(a, a))
__LATHE_SHARED(int, __hisinf, (__LATHE_ONE a),
               (a.__x == __LATHE_FORMAT::infinity) - (a.__x == (0x8000 | __LATHE_FORMAT::infinity)))

#ifdef __LATHE_DEVICE_CODE__
#define __LATHE_NARROW_MATH(name) __LATHE_UNARY(__LATHE_DEVICE, h##name, h2##name, name##f(x))
__LATHE_NARROW_MATH(ceil)
__LATHE_NARROW_MATH(floor)
__LATHE_NARROW_MATH(trunc)
__LATHE_NARROW_MATH(rint)
__LATHE_NARROW_MATH(sqrt)
__LATHE_NARROW_MATH(rsqrt)
__LATHE_NARROW_MATH(sin)
__LATHE_NARROW_MATH(cos)
__LATHE_NARROW_MATH(tanh)
__LATHE_NARROW_MATH(exp)
__LATHE_NARROW_MATH(exp2)
__LATHE_NARROW_MATH(exp10)
__LATHE_NARROW_MATH(log)
__LATHE_NARROW_MATH(log2)
__LATHE_NARROW_MATH(log10)
__LATHE_UNARY(__LATHE_DEVICE, htanh_approx, h2tanh_approx, tanhf(x))
__LATHE_UNARY(__LATHE_DEVICE, hrcp, h2rcp, 1 / x)

#define __LATHE_NARROW_SHUFFLE(name, Lane)                                                                             \
    __LATHE_SHUFFLE_OF(__LATHE_ONE, name, Lane, __LATHE_FROM_BITS(name##_sync(mask, (int)value.__x, lane, width)))     \
    __LATHE_SHUFFLE_AS(__LATHE_TWO, int, name, Lane)
__LATHE_NARROW_SHUFFLE(__shfl, int)
__LATHE_NARROW_SHUFFLE(__shfl_up, unsigned)
__LATHE_NARROW_SHUFFLE(__shfl_down, unsigned)
__LATHE_NARROW_SHUFFLE(__shfl_xor, int)

#define __LATHE_NARROW_ATOMIC(T, Word)                                                                                 \
    static __LATHE_DEVICE T atomicAdd(T *address, T value) {                                                           \
        Word seen = *(volatile Word *)address, expected;                                                               \
        do {                                                                                                           \
            expected = seen;                                                                                           \
            seen = atomicCAS((Word *)address, expected, __lathe_bits<Word>(__lathe_bits<T>(expected) + value));        \
        } while (seen != expected);                                                                                    \
        return __lathe_bits<T>(seen);                                                                                  \
    }
__LATHE_NARROW_ATOMIC(__LATHE_ONE, unsigned short)
__LATHE_NARROW_ATOMIC(__LATHE_TWO, unsigned)
#endif

#undef __LATHE_NARROW
#undef __LATHE_ONE
#undef __LATHE_TWO
#undef __LATHE_OTHER
