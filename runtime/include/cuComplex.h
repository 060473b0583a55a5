/* Complex numbers as pairs of floats or doubles, for host and device code in C and C++. */
#pragma once

#include <math.h>

#include "vector_types.h"

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

/* The quotient is Smith's, which keeps its intermediate values from overflowing. */
#define __LATHE_COMPLEX(T, C, f)                                                                                       \
    static __LATHE_BOTH C make_##C(T real, T imaginary) {                                                              \
        return make_##T##2(real, imaginary);                                                                           \
    }                                                                                                                  \
    static __LATHE_BOTH T cuCreal##f(C z) {                                                                            \
        return z.x;                                                                                                    \
    }                                                                                                                  \
    static __LATHE_BOTH T cuCimag##f(C z) {                                                                            \
        return z.y;                                                                                                    \
    }                                                                                                                  \
    static __LATHE_BOTH T cuCabs##f(C z) {                                                                             \
        return hypot##f(z.x, z.y);                                                                                     \
    }                                                                                                                  \
    static __LATHE_BOTH C cuConj##f(C z) {                                                                             \
        return make_##C(z.x, -z.y);                                                                                    \
    }                                                                                                                  \
    static __LATHE_BOTH C cuCadd##f(C a, C b) {                                                                        \
        return make_##C(a.x + b.x, a.y + b.y);                                                                         \
    }                                                                                                                  \
    static __LATHE_BOTH C cuCsub##f(C a, C b) {                                                                        \
        return make_##C(a.x - b.x, a.y - b.y);                                                                         \
    }                                                                                                                  \
    static __LATHE_BOTH C cuCmul##f(C a, C b) {                                                                        \
        return make_##C(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);                                                 \
    }                                                                                                                  \
    static __LATHE_BOTH C cuCfma##f(C a, C b, C c) {                                                                   \
        return cuCadd##f(cuCmul##f(a, b), c);                                                                          \
    }                                                                                                                  \
    static __LATHE_BOTH C cuCdiv##f(C a, C b) {                                                                        \
        int is_flat = fabs##f(b.x) >= fabs##f(b.y);                                                                    \
        T p = is_flat ? 1 : b.x / b.y, q = is_flat ? b.y / b.x : 1, scale = b.x * p + b.y * q;                         \
        return make_##C((a.x * p + a.y * q) / scale, (a.y * p - a.x * q) / scale);                                     \
    }
__LATHE_COMPLEX(float, cuFloatComplex, f)
__LATHE_COMPLEX(double, cuDoubleComplex, )

#define make_cuComplex make_cuFloatComplex

static __LATHE_BOTH cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) {
    return make_cuDoubleComplex(z.x, z.y);
}

static __LATHE_BOTH cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) {
    return make_cuFloatComplex((float)z.x, (float)z.y);
}
