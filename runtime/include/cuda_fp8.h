/* The 8-bit floats E4M3 and E5M2, alone, in pairs and in fours. As in CUDA they only store and convert. */
#ifndef __CUDA_FP8_H__
#define __CUDA_FP8_H__

#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
typedef enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE } __nv_saturation_t;
typedef enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 } __nv_fp8_interpretation_t;

#ifdef __cplusplus
#define __CUDA_FP8_TYPES_EXIST__

static __LATHE_BOTH int __lathe_exponent(float value) {
    return (int)(__lathe_bits<unsigned>(value) >> 23 & 0xFF) - 127;
}

static __LATHE_BOTH int __lathe_exponent(double value) {
    return (int)(__lathe_bits<unsigned long long>(value) >> 52 & 0x7FF) - 1023;
}

/* Real is float or double, since a device may have no doubles. E4M3 has no infinity, and its only NaN is all ones. */
template <class Real>
static __LATHE_BOTH __nv_fp8_storage_t __lathe_to_fp8(Real value, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t format) {
    const bool is_e4m3 = format == __NV_E4M3;
    const int fraction_bits = is_e4m3 ? 3 : 2, least_exponent = is_e4m3 ? -6 : -14;
    const unsigned largest = is_e4m3 ? 0x7E : 0x7B, sign = __builtin_signbit(value) ? 0x80 : 0;
    if (value != value)
        return 0x7F;

    int exponent = __lathe_exponent(value);
    if (exponent < least_exponent)
        exponent = least_exponent;
    unsigned code = largest + 1;
    if (exponent <= 15)
        code = ((exponent - least_exponent) << fraction_bits) +
               (unsigned)rint(ldexp(fabs(value), fraction_bits - exponent));

    return sign | (code <= largest ? code : largest + (saturation == __NV_NOSAT));
}

static __LATHE_BOTH __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t format) {
    if (format == __NV_E5M2)
        return {(unsigned short)((bits & 0x7F) > 0x7C ? 0x7FFF : bits << 8)};
    if ((bits & 0x7F) == 0x7F)
        return {0x7FFF};
    return __half(256 * __half2float(__ushort_as_half((bits & 0x80) << 8 | (bits & 0x7F) << 7)));
}

#define __LATHE_ONE_TO_FP8(name, Value, value)                                                                         \
    __LATHE_SHARED(__nv_fp8_storage_t, __nv_cvt_##name##_to_fp8,                                                       \
                   (Value x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format),                          \
                   __lathe_to_fp8(value, saturation, format))
#define __LATHE_PAIR_TO_FP8(name, Pair, low, high)                                                                     \
    __LATHE_SHARED(__nv_fp8x2_storage_t, __nv_cvt_##name##_to_fp8x2,                                                   \
                   (Pair v, __nv_saturation_t saturation, __nv_fp8_interpretation_t format),                           \
                   __lathe_to_fp8(low, saturation, format) | __lathe_to_fp8(high, saturation, format) << 8)
__LATHE_ONE_TO_FP8(double, double, x)
__LATHE_ONE_TO_FP8(float, float, x)
__LATHE_ONE_TO_FP8(halfraw, __half_raw, __half2float(x))
__LATHE_ONE_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __bfloat162float(x))
__LATHE_PAIR_TO_FP8(float2, float2, v.x, v.y)
__LATHE_PAIR_TO_FP8(double2, double2, v.x, v.y)
__LATHE_PAIR_TO_FP8(halfraw2, __half2_raw, __low2float(__half2(v)), __high2float(__half2(v)))
__LATHE_PAIR_TO_FP8(bfloat16raw2, __nv_bfloat162_raw, __low2float(__nv_bfloat162(v)), __high2float(__nv_bfloat162(v)))
__LATHE_SHARED(__half2_raw, __nv_cvt_fp8x2_to_halfraw2, (__nv_fp8x2_storage_t bits, __nv_fp8_interpretation_t format),
               {__nv_cvt_fp8_to_halfraw(bits, format).x, __nv_cvt_fp8_to_halfraw(bits >> 8, format).x})

template <__nv_fp8_interpretation_t format>
struct __lathe_fp8 {
    __nv_fp8_storage_t __x;

    __lathe_fp8() = default;
    template <class T, class = decltype((float)T())>
    explicit __LATHE_BOTH __lathe_fp8(T value) : __x(__lathe_to_fp8(widened(value), __NV_SATFINITE, format)) {}
    explicit __LATHE_BOTH operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); }
    explicit __LATHE_BOTH operator float() const { return operator __half(); }
    explicit __LATHE_BOTH operator double() const { return operator float(); }
    explicit __LATHE_BOTH operator __nv_bfloat16() const { return operator float(); }
    explicit __LATHE_BOTH operator int() const { return operator __half(); }

  private:
    static __LATHE_BOTH double widened(double value) { return value; }
    template <class T>
    static __LATHE_BOTH float widened(T value) {
        return (float)value;
    }
};

template <__nv_fp8_interpretation_t format>
struct __lathe_fp8x2 {
    __nv_fp8x2_storage_t __x;

    __lathe_fp8x2() = default;
    explicit __LATHE_BOTH __lathe_fp8x2(float2 v) : __x(__nv_cvt_float2_to_fp8x2(v, __NV_SATFINITE, format)) {}
    explicit __LATHE_BOTH __lathe_fp8x2(double2 v) : __x(__nv_cvt_double2_to_fp8x2(v, __NV_SATFINITE, format)) {}
    explicit __LATHE_BOTH __lathe_fp8x2(__half2 v) : __lathe_fp8x2(__half22float2(v)) {}
    explicit __LATHE_BOTH __lathe_fp8x2(__nv_bfloat162 v) : __lathe_fp8x2(__bfloat1622float2(v)) {}
    explicit __LATHE_BOTH operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); }
    explicit __LATHE_BOTH operator float2() const { return __half22float2(operator __half2()); }
};

template <__nv_fp8_interpretation_t format>
struct __lathe_fp8x4 {
    __nv_fp8x4_storage_t __x;

    __lathe_fp8x4() = default;
    template <class Pair>
    explicit __LATHE_BOTH __lathe_fp8x4(Pair low, Pair high)
        : __x(__lathe_fp8x2<format>(low).__x | (unsigned)__lathe_fp8x2<format>(high).__x << 16) {}
    explicit __LATHE_BOTH __lathe_fp8x4(float4 v) : __lathe_fp8x4(make_float2(v.x, v.y), make_float2(v.z, v.w)) {}
    explicit __LATHE_BOTH operator float4() const {
        __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, format), high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format);
        return make_float4(low.x, low.y, high.x, high.y);
    }
};

typedef __lathe_fp8<__NV_E4M3> __nv_fp8_e4m3;
typedef __lathe_fp8<__NV_E5M2> __nv_fp8_e5m2;
typedef __lathe_fp8x2<__NV_E4M3> __nv_fp8x2_e4m3;
typedef __lathe_fp8x2<__NV_E5M2> __nv_fp8x2_e5m2;
typedef __lathe_fp8x4<__NV_E4M3> __nv_fp8x4_e4m3;
typedef __lathe_fp8x4<__NV_E5M2> __nv_fp8x4_e5m2;
#endif

#endif
