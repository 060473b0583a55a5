/* The math functions that CUDA adds to C's. Like nvcc, this offers most of them to host code as well. */
#pragma once

/* The x for which erfc(x) = tail, given 0 < tail <= 1 and whole = 1 - tail. Both are passed because each is exact where
 * the other has cancelled. A closed-form estimate (Winitzki's, good to 2e-3) is polished by Newton's method: on erf
 * near zero, and on log erfc, which is almost a parabola, in the tail. */
template <class T>
static inline __host__ __device__ T __lathe_inverse_erf(T whole, T tail) {
    const T slope = T(1.1283791670955126), shape = T(0.147);
    T logarithm = log(tail * (1 + whole)), middle = T(0.6366197723675814) / shape + logarithm / 2;
    T x = whole < T(0.25) ? whole / slope : sqrt(sqrt(middle * middle - logarithm / shape) - middle);

    for (int step = 0; step < (sizeof(T) == 4 ? 3 : 4); step++) {
        T derivative = slope * exp(-x * x);
        if (whole < T(0.5)) {
            x -= (erf(x) - whole) / derivative;
        } else {
            T value = erfc(x);
            if (value > 0 && derivative > 0)
                x += log(value / tail) * (value / derivative);
        }
    }
    return x;
}

/* The same for any tail that is at most 1, or NaN. */
template <class T>
static __LATHE_BOTH T __lathe_inverse_erf_or_limit(T whole, T tail) {
    if (tail > 0)
        return __lathe_inverse_erf(whole, tail);
    return tail == 0 ? T(INFINITY) : T(NAN);
}

template <class T>
static inline __host__ __device__ T __lathe_scaled_erfc(T x) {
    if (x < (sizeof(T) == 4 ? 9 : 26)) {
        T square = x * x, scale = exp(square);
        return __builtin_isinf(scale) ? scale : scale * erfc(x) * (1 + fma(x, x, -square));
    }

    T sum = 1, term = 1; /* erfc underflows from here on, and its asymptotic series has converged */
    for (int n = 1; n < 9; n++)
        sum += term *= T(1 - 2 * n) / (2 * x * x);
    return sum * T(0.5641895835477563) / x;
}

/* CUDA has these for the host too, where the C library has them only from glibc 2.41 on. */
#if __GLIBC__ == 2 && __GLIBC_MINOR__ < 41
static __LATHE_INLINE double sinpi(double x) {
    double turn = remainder(x, 2.0);
    return sin(M_PI * (fabs(turn) > 0.5 ? copysign(1.0, turn) - turn : turn));
}

static __LATHE_INLINE double cospi(double x) {
    return sinpi(0.5 - fabs(remainder(x, 2.0)));
}

static __LATHE_INLINE float sinpif(float x) {
    return sinpi((double)x);
}

static __LATHE_INLINE float cospif(float x) {
    return cospi((double)x);
}
#endif

#define __LATHE_SPECIAL_MATH(T, f, tag, ...)                                                                           \
    static __LATHE_BOTH T erfinv##f(T y) {                                                                             \
        T size = fabs(y);                                                                                              \
        return copysign(__lathe_inverse_erf_or_limit<T>(size, 1 - size), y);                                           \
    }                                                                                                                  \
    static __LATHE_BOTH T erfcinv##f(T y) {                                                                            \
        T tail = y > 1 ? 2 - y : y;                                                                                    \
        return copysign(__lathe_inverse_erf_or_limit<T>(1 - tail, tail), 1 - y);                                       \
    }                                                                                                                  \
    static __LATHE_BOTH T erfcx##f(T x) {                                                                              \
        return __lathe_scaled_erfc(x);                                                                                 \
    }                                                                                                                  \
    static __LATHE_BOTH T normcdf##f(T x) {                                                                            \
        return erfc(x * T(-0.7071067811865476)) / 2;                                                                   \
    }                                                                                                                  \
    static __LATHE_BOTH T normcdfinv##f(T p) {                                                                         \
        return T(-1.4142135623730951) * erfcinv##f(2 * p);                                                             \
    }                                                                                                                  \
    static __LATHE_BOTH T rcbrt##f(T x) {                                                                              \
        return 1 / cbrt(x);                                                                                            \
    }                                                                                                                  \
    static __LATHE_BOTH void sincospi##f(T x, T *sine, T *cosine) {                                                    \
        *sine = sinpi##f(x), *cosine = cospi##f(x);                                                                    \
    }                                                                                                                  \
    static __LATHE_DEVICE T rhypot##f(T x, T y) {                                                                      \
        return 1 / hypot(x, y);                                                                                        \
    }                                                                                                                  \
    static __LATHE_DEVICE T norm3d##f(T x, T y, T z) {                                                                 \
        return hypot(hypot(x, y), z);                                                                                  \
    }                                                                                                                  \
    static __LATHE_DEVICE T norm4d##f(T x, T y, T z, T w) {                                                            \
        return hypot(hypot(x, y), hypot(z, w));                                                                        \
    }                                                                                                                  \
    static __LATHE_DEVICE T rnorm3d##f(T x, T y, T z) {                                                                \
        return 1 / norm3d##f(x, y, z);                                                                                 \
    }                                                                                                                  \
    static __LATHE_DEVICE T rnorm4d##f(T x, T y, T z, T w) {                                                           \
        return 1 / norm4d##f(x, y, z, w);                                                                              \
    }                                                                                                                  \
    static __LATHE_DEVICE T norm##f(int count, const T *values) {                                                      \
        T length = 0;                                                                                                  \
        for (int i = 0; i < count; i++)                                                                                \
            length = hypot(length, values[i]);                                                                         \
        return length;                                                                                                 \
    }                                                                                                                  \
    static __LATHE_DEVICE T rnorm##f(int count, const T *values) {                                                     \
        return 1 / norm##f(count, values);                                                                             \
    }                                                                                                                  \
    static __LATHE_DEVICE int __isnan##f(T x) {                                                                        \
        return __builtin_isnan(x);                                                                                     \
    }                                                                                                                  \
    static __LATHE_DEVICE int __isinf##f(T x) {                                                                        \
        return __builtin_isinf(x);                                                                                     \
    }                                                                                                                  \
    static __LATHE_DEVICE int __finite##f(T x) {                                                                       \
        return __builtin_isfinite(x);                                                                                  \
    }                                                                                                                  \
    static __LATHE_DEVICE int __signbit##f(T x) {                                                                      \
        return __builtin_signbit(x);                                                                                   \
    }

__LATHE_EACH_FLOAT(__LATHE_SPECIAL_MATH, )

/* glibc has had these since 2.42. */
#if !__GLIBC_PREREQ(2, 42)
static inline float rsqrtf(float x) {
    return 1 / sqrtf(x);
}
static inline double rsqrt(double x) {
    return 1 / sqrt(x);
}
#endif

#define __LATHE_FLOAT_OVERLOAD(space, name)                                                                            \
    static space float name(float x) {                                                                                 \
        return name##f(x);                                                                                             \
    }
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, rsqrt)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, rcbrt)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, exp10)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, erfinv)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, erfcinv)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, erfcx)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, normcdf)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, normcdfinv)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, sinpi)
__LATHE_FLOAT_OVERLOAD(__LATHE_BOTH, cospi)

static __LATHE_BOTH void sincos(float x, float *sine, float *cosine) {
    sincosf(x, sine, cosine);
}
static __LATHE_BOTH void sincospi(float x, float *sine, float *cosine) {
    sincospif(x, sine, cosine);
}
static __LATHE_DEVICE float fdividef(float x, float y) {
    return x / y;
}
static __LATHE_DEVICE float pow(float x, int n) {
#ifdef __LATHE_FAST_MATH__
    return n == 2 ? x * x : __lathe_cl_pow_f32_f32_f32(x, (float)n); /* powf would refuse a negative x */
#else
    return powf(x, (float)n);
#endif
}
