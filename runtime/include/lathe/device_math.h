/* The C math library for device code.
 *
 * Each function has C linkage and its C name. The driver compiles with -fmath-errno, so that __builtin_sinf and its
 * kin, which is what std::sin(float) and <complex> are made of, become calls by that name and land here too.
 * Whatever PTX has no instruction for goes to an extern that the translator maps to an OpenCL built-in:
 * __lathe_cl_NAME, then the types of the result and of each parameter. */
#pragma once

#include "../host_defines.h"

#define __LATHE_LIBM extern "C" __LATHE_DEVICE
#define __LATHE_OPENCL extern "C" __device__ __attribute__((const, nothrow))

/* Under -ftz=true, an operation on floats takes a subnormal operand or result for zero. */
#ifdef __LATHE_FTZ__
#define __LATHE_FTZ ".ftz"
#define __LATHE_NVVM_FLOAT(name) __nvvm_##name##_ftz_f
static __LATHE_DEVICE float __lathe_flushf(float x) {
    unsigned bits = __builtin_bit_cast(unsigned, x);
    return __builtin_bit_cast(float, bits & 0x7F800000 ? bits : bits & 0x80000000);
}
#else
#define __LATHE_FTZ ""
#define __LATHE_NVVM_FLOAT(name) __nvvm_##name##_f
#define __lathe_flushf(x) (x)
#endif
#define __lathe_flush(x) (x)

/* Applies a macro to float (suffix f, tag f32) and to double. */
#define __LATHE_EACH_FLOAT(M, ...) M(float, f, f32, __VA_ARGS__) M(double, , f64, __VA_ARGS__)

#define __LATHE_OPENCL_1(T, f, tag, name)                                                                              \
    __LATHE_OPENCL T __lathe_cl_##name##_##tag##_##tag(T);                                                             \
    __LATHE_LIBM T name##f(T x) {                                                                                      \
        return __lathe_flush##f(__lathe_cl_##name##_##tag##_##tag(__lathe_flush##f(x)));                               \
    }
#define __LATHE_OPENCL_2(T, f, tag, name)                                                                              \
    __LATHE_OPENCL T __lathe_cl_##name##_##tag##_##tag##_##tag(T, T);                                                  \
    __LATHE_LIBM T name##f(T x, T y) {                                                                                 \
        return __lathe_flush##f(__lathe_cl_##name##_##tag##_##tag##_##tag(__lathe_flush##f(x), __lathe_flush##f(y)));  \
    }
#define __LATHE_BUILTIN_1(T, f, tag, name)                                                                             \
    __LATHE_LIBM T name##f(T x) {                                                                                      \
        return __builtin_##name##f(x);                                                                                 \
    }
#define __LATHE_BUILTIN_2(T, f, tag, name)                                                                             \
    __LATHE_LIBM T name##f(T x, T y) {                                                                                 \
        return __builtin_##name##f(x, y);                                                                              \
    }
#define __LATHE_FOUR(M, a, b, c, d)                                                                                    \
    __LATHE_EACH_FLOAT(M, a) __LATHE_EACH_FLOAT(M, b) __LATHE_EACH_FLOAT(M, c) __LATHE_EACH_FLOAT(M, d)

/* These have a second form for floats, which --use_fast_math selects. */
#ifdef __LATHE_FAST_MATH__
#define __LATHE_APPROXIMATED(name)                                                                                     \
    static __LATHE_DEVICE float __##name##f(float x);                                                                  \
    __LATHE_LIBM float name##f(float x) {                                                                              \
        return __##name##f(x);                                                                                         \
    }                                                                                                                  \
    __LATHE_OPENCL_1(double, , f64, name)
#else
#define __LATHE_APPROXIMATED(name) __LATHE_EACH_FLOAT(__LATHE_OPENCL_1, name)
#endif

__LATHE_APPROXIMATED(sin)
__LATHE_APPROXIMATED(cos)
__LATHE_APPROXIMATED(tan)
__LATHE_APPROXIMATED(exp)
__LATHE_APPROXIMATED(exp10)
__LATHE_APPROXIMATED(log)
__LATHE_APPROXIMATED(log2)
__LATHE_APPROXIMATED(log10)
__LATHE_FOUR(__LATHE_OPENCL_1, asin, acos, atan, logb)
__LATHE_FOUR(__LATHE_OPENCL_1, sinh, cosh, cospi, round)
__LATHE_FOUR(__LATHE_OPENCL_1, asinh, acosh, atanh, erf)
__LATHE_FOUR(__LATHE_OPENCL_1, cbrt, exp2, expm1, log1p)
__LATHE_FOUR(__LATHE_OPENCL_1, erfc, tgamma, lgamma, sinpi)
__LATHE_FOUR(__LATHE_OPENCL_2, atan2, hypot, fmod, remainder)
__LATHE_EACH_FLOAT(__LATHE_OPENCL_2, fdim)
__LATHE_FOUR(__LATHE_BUILTIN_1, fabs, floor, ceil, trunc)
__LATHE_EACH_FLOAT(__LATHE_BUILTIN_1, rint)
__LATHE_EACH_FLOAT(__LATHE_BUILTIN_1, nearbyint)
__LATHE_EACH_FLOAT(__LATHE_BUILTIN_2, fmin)
__LATHE_EACH_FLOAT(__LATHE_BUILTIN_2, fmax)
__LATHE_EACH_FLOAT(__LATHE_BUILTIN_2, copysign)

/* These two differ from the rest under -ftz=true. NVIDIA's fast tanhf keeps a subnormal, and a step from zero skips
 * them all. */
__LATHE_OPENCL_1(double, , f64, tanh)
__LATHE_OPENCL float __lathe_cl_tanh_f32_f32(float);
__LATHE_LIBM float tanhf(float x) {
#ifdef __LATHE_FAST_MATH__
    return __builtin_bit_cast(unsigned, x) & 0x7F800000 ? __lathe_cl_tanh_f32_f32(x) : x;
#else
    return __lathe_cl_tanh_f32_f32(__lathe_flushf(x));
#endif
}

__LATHE_OPENCL_2(double, , f64, nextafter)
__LATHE_OPENCL float __lathe_cl_nextafter_f32_f32_f32(float, float);
__LATHE_LIBM float nextafterf(float x, float y) {
#ifdef __LATHE_FTZ__
    if (x == 0 && (y < 0 || y > 0))
        return __builtin_copysignf(__FLT_MIN__, y);
#endif
    return __lathe_flushf(__lathe_cl_nextafter_f32_f32_f32(__lathe_flushf(x), __lathe_flushf(y)));
}

__LATHE_LIBM float sqrtf(float x) {
    return __LATHE_NVVM_FLOAT(sqrt_rn)(x);
}
__LATHE_LIBM double sqrt(double x) {
    return __nvvm_sqrt_rn_d(x);
}
__LATHE_LIBM float fmaf(float x, float y, float z) {
    return __LATHE_NVVM_FLOAT(fma_rn)(x, y, z);
}
__LATHE_LIBM double fma(double x, double y, double z) {
    return __nvvm_fma_rn_d(x, y, z);
}
__LATHE_LIBM float rsqrtf(float x) {
    return __LATHE_NVVM_FLOAT(rsqrt_approx)(x);
}
__LATHE_LIBM double rsqrt(double x) {
    return 1 / sqrt(x);
}

static __LATHE_DEVICE float __powf(float x, float y);
#ifdef __LATHE_FAST_MATH__
#define __LATHE_APPROXIMATES(T) (sizeof(T) == sizeof(float))
#else
#define __LATHE_APPROXIMATES(T) false
#endif

#define __LATHE_COMPOSITE_MATH(T, f, tag, ...)                                                                         \
    __LATHE_OPENCL T __lathe_cl_pow_##tag##_##tag##_##tag(T, T);                                                       \
    __LATHE_OPENCL T __lathe_cl_ldexp_##tag##_##tag##_s32(T, int);                                                     \
    __LATHE_OPENCL int __lathe_cl_ilogb_s32_##tag(T);                                                                  \
    __LATHE_LIBM T pow##f(T x, T y) {                                                                                  \
        if (__builtin_constant_p(y) && y == 2)                                                                         \
            return x * x;                                                                                              \
        if (__LATHE_APPROXIMATES(T))                                                                                   \
            return __powf(x, y);                                                                                       \
        return __lathe_flush##f(__lathe_cl_pow_##tag##_##tag##_##tag(__lathe_flush##f(x), __lathe_flush##f(y)));       \
    }                                                                                                                  \
    __LATHE_LIBM T ldexp##f(T x, int n) {                                                                              \
        return __lathe_flush##f(__lathe_cl_ldexp_##tag##_##tag##_s32(__lathe_flush##f(x), n));                         \
    }                                                                                                                  \
    __LATHE_LIBM T scalbn##f(T x, int n) {                                                                             \
        return ldexp##f(x, n);                                                                                         \
    }                                                                                                                  \
    __LATHE_LIBM T scalbln##f(T x, long n) {                                                                           \
        return ldexp##f(x, (int)__builtin_fmaxf(__builtin_fminf(n, 9999), -9999));                                     \
    }                                                                                                                  \
    __LATHE_LIBM int ilogb##f(T x) {                                                                                   \
        return x == 0 || x != x ? -__INT_MAX__ - 1 : __lathe_cl_ilogb_s32_##tag(x);                                    \
    }                                                                                                                  \
    __LATHE_LIBM T frexp##f(T x, int *exponent) {                                                                      \
        *exponent = x == 0 || !__builtin_isfinite(x) ? 0 : ilogb##f(x) + 1;                                            \
        return ldexp##f(x, -*exponent);                                                                                \
    }                                                                                                                  \
    __LATHE_LIBM T modf##f(T x, T *whole) {                                                                            \
        *whole = trunc##f(x);                                                                                          \
        return copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x);                                                    \
    }                                                                                                                  \
    __LATHE_LIBM T remquo##f(T x, T y, int *quotient) {                                                                \
        T step = fabs##f(y), reduced = fmod##f(fabs##f(x), 8 * step);                                                  \
        T count = rint##f(reduced / step - remainder##f(reduced, step) / step);                                        \
        int low_bits = count == count ? (int)count & 7 : 0;                                                            \
        *quotient = (x < 0) != (y < 0) ? -low_bits : low_bits;                                                         \
        return remainder##f(x, y);                                                                                     \
    }                                                                                                                  \
    __LATHE_LIBM long long llrint##f(T x) {                                                                            \
        return (long long)rint##f(x);                                                                                  \
    }                                                                                                                  \
    __LATHE_LIBM long lrint##f(T x) {                                                                                  \
        return (long)rint##f(x);                                                                                       \
    }                                                                                                                  \
    __LATHE_LIBM long long llround##f(T x) {                                                                           \
        return (long long)round##f(x);                                                                                 \
    }                                                                                                                  \
    __LATHE_LIBM long lround##f(T x) {                                                                                 \
        return (long)round##f(x);                                                                                      \
    }                                                                                                                  \
    __LATHE_LIBM T nan##f(const char *) {                                                                              \
        return __builtin_nan##f("");                                                                                   \
    }                                                                                                                  \
    __LATHE_LIBM void sincos##f(T x, T *sine, T *cosine) {                                                             \
        *sine = sin##f(x), *cosine = cos##f(x);                                                                        \
    }

__LATHE_EACH_FLOAT(__LATHE_COMPOSITE_MATH, )

__LATHE_LIBM int abs(int x) {
    return x < 0 ? (int)(0U - (unsigned)x) : x;
}
__LATHE_LIBM long labs(long x) {
    return x < 0 ? (long)(0UL - (unsigned long)x) : x;
}
__LATHE_LIBM long long llabs(long long x) {
    return labs(x);
}

/* The standard library's own versions of these overloads are not constexpr, and so exist on the host only. */
namespace std {
static __LATHE_DEVICE long abs(long x) {
    return labs(x);
}
static __LATHE_DEVICE long long abs(long long x) {
    return llabs(x);
}
static __LATHE_DEVICE float frexp(float x, int *exponent) {
    return frexpf(x, exponent);
}
static __LATHE_DEVICE float modf(float x, float *whole) {
    return modff(x, whole);
}
static __LATHE_DEVICE float remquo(float x, float y, int *quotient) {
    return remquof(x, y, quotient);
}
} // namespace std

/* Templates, which give way to a program's own functions of these names. */
#define __LATHE_MIN_MAX(R, A, B)                                                                                       \
    template <class = void>                                                                                            \
    static __LATHE_BOTH R min(A a, B b) {                                                                              \
        return (R)a < (R)b ? (R)a : (R)b;                                                                              \
    }                                                                                                                  \
    template <class = void>                                                                                            \
    static __LATHE_BOTH R max(A a, B b) {                                                                              \
        return (R)a > (R)b ? (R)a : (R)b;                                                                              \
    }
#define __LATHE_INTEGER_MIN_MAX(T)                                                                                     \
    __LATHE_MIN_MAX(T, T, T)                                                                                           \
    __LATHE_MIN_MAX(unsigned T, unsigned T, unsigned T)                                                                \
    __LATHE_MIN_MAX(unsigned T, T, unsigned T) __LATHE_MIN_MAX(unsigned T, unsigned T, T)
#define __LATHE_FLOAT_MIN_MAX(R, f, A, B)                                                                              \
    template <class = void>                                                                                            \
    static __LATHE_BOTH R min(A a, B b) {                                                                              \
        return __builtin_fmin##f(a, b);                                                                                \
    }                                                                                                                  \
    template <class = void>                                                                                            \
    static __LATHE_BOTH R max(A a, B b) {                                                                              \
        return __builtin_fmax##f(a, b);                                                                                \
    }
#define __LATHE_NAMED_MIN_MAX(prefix, T)                                                                               \
    template <class = void>                                                                                            \
    static __LATHE_BOTH T prefix##min(T a, T b) {                                                                      \
        return min(a, b);                                                                                              \
    }                                                                                                                  \
    template <class = void>                                                                                            \
    static __LATHE_BOTH T prefix##max(T a, T b) {                                                                      \
        return max(a, b);                                                                                              \
    }

__LATHE_INTEGER_MIN_MAX(int)
__LATHE_INTEGER_MIN_MAX(long)
__LATHE_INTEGER_MIN_MAX(long long)
__LATHE_FLOAT_MIN_MAX(float, f, float, float)
__LATHE_FLOAT_MIN_MAX(double, , double, double)
__LATHE_FLOAT_MIN_MAX(double, , float, double)
__LATHE_FLOAT_MIN_MAX(double, , double, float)
__LATHE_NAMED_MIN_MAX(u, unsigned)
__LATHE_NAMED_MIN_MAX(ll, long long)
__LATHE_NAMED_MIN_MAX(ull, unsigned long long)
