/* The device's math library against the host's, and intrinsics against known values. */
#include <algorithm>
#include <cmath>

#include "check.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(sin(x)) X(cos(x)) X(tan(x)) X(asin(x)) X(acos(x)) X(atan(x)) X(atan2(x, y)) X(sinh(x)) X(cosh(x)) X(tanh(x)) \
    X(exp(x)) X(exp2(x)) X(expm1(x)) X(log(x)) X(log2(x)) X(log10(x)) X(log1p(x)) X(pow(x, y)) X(pow(y, 3)) \
    X(sqrt(x)) X(cbrt(y)) X(hypot(x, y)) X(erf(x)) X(erfc(x)) X(tgamma(x)) X(fmod(y, x)) X(remainder(y, x)) \
    X(floor(y)) X(ceil(y)) X(round(y)) X(rint(y)) X(trunc(y)) X(fabs(y)) X(abs(y)) X(fmin(x, y)) X(copysign(x, y)) \
    X(ldexp(x, 5)) X(frexp(y, &whole)) X(whole) X(modf(y, &part)) X(part) X(lround(y)) X(fma(x, y, x)) \
    X(std::exp(y)) X(std::max(x, y)) X(isnan(log(y))) X(isinf(x / (y - y))) X(signbit(y)) X(ilogb(y))

#define KNOWN(X) \
    X(erfinvf(half), 0.4769362762) X(erfcinv(1e-10 * one), 4.5728249674) X(normcdf(1.0 * one), 0.8413447461) \
    X(normcdfinvf(half / 2), -0.6744897502) X(erfcxf(20 * half), 0.0561409927) X(rsqrtf(8 * half), 0.5) \
    X(sinpif(half), 1) X(norm3df(2 * half, 2, 2), 3) X(__expf(half), 1.6487212707) X(__logf(half), -0.6931471806) \
    X(__powf(half, 3), 0.125) X(__fdividef(3, half), 6) X(__saturatef(5 * half), 1) X(__sinf(half), 0.4794255386) \
    X(__popc(255 * one), 8) X(__clz(one), 31) X(__clz(one - 1), 32) X(__ffs(8 * one), 4) X(__ffs(one - 1), 0) \
    X(__brev(one), 2147483648.0) X(__mul24(-3 * one, 5), -15) X(__umulhi(one << 31, 6), 3) X(__sad(one, 5, 10), 14) \
    X(__byte_perm(0x44332211 * one, 0x88776655, 0x7704) & 0xFFFF, 0x1155) X(__funnelshift_l(one << 31, 1, 1), 3) \
    X(__float2int_rn(5 * half), 2) X(__float2int_ru(5 * half), 3) X(__float2int_rd(-half), -1) \
    X(__fadd_ru(2 * half, 1e-10F) > 1, 1) X(__fadd_rd(2 * half, 1e-10F) > 1, 0) X(__float_as_int(half) >> 23, 126) \
    X(__dp4a(0x01FF0203 * one, 0x01020304, 100), 117) X(__vaddus4(0xF001 * one, 0x2002), 0xFF03) \
    X(__viaddmax_s16x2(0x7FFF0003 * one, 0x0001FFFE, 0x00020000), 0x00020001) X(__vimin3_u32(-one, 9, 7), 7) \
    X(__viaddmin_s32_relu(-5 * one, 2, 4), 0) X(__vimax_s16x2_relu(0xFFFF0002 * one, 0xFFFE0001), 2) \
    X(__vibmin_s16x2(0xFFFF0005 * one, 0x00010004, &high, &low), 0xFFFF0004) X(high && !low, 1) \
    X(__vsadu4(0x0105 * one, 0x0401), 7) X(__hadd(7 * one, 2), 4) X(min(-one, 2U), 2) X(rotate(3, 65 * one), 6)
/* clang-format on */

__device__ unsigned long rotate(unsigned long x, int count) {
    return x << (count & 63) | x >> (-count & 63);
}

#define EVALUATE(expression, ...) *out++ = expression;

template <class T>
__host__ __device__ void evaluate(T x, T y, double *out) {
    int whole = 0;
    T part = 0;
    FUNCTIONS(EVALUATE)
}

__global__ void compute(double x, double y, int one, double *singles, double *doubles, double *out) {
    float half = 0.5F * one;
    bool high, low;
    evaluate<float>(x, y, singles);
    evaluate<double>(x, y, doubles);
    KNOWN(EVALUATE)
}

static void compare(const char *name, double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance * fabs(expected)))
        failures++, printf("%s is %.17g, not %.17g\n", name, value, expected);
}

int main() {
    double *singles = managed<double>(100), *doubles = managed<double>(100), *known = managed<double>(100), host[100];
    compute<<<1, 1>>>(0.6875, -2.5, 1, singles, doubles, known);
    wait_for_kernels();
    evaluate<double>(0.6875, -2.5, host);
    int i = 0;
#define COMPARE(expression)                                                                                            \
    compare("float " #expression, singles[i], host[i], 2e-6), compare(#expression, doubles[i], host[i], 1e-14), i++;
    FUNCTIONS(COMPARE)
#define COMPARE_KNOWN(expression, expected) compare(#expression, *known++, expected, 2e-6);
    KNOWN(COMPARE_KNOWN)
    return verdict();
}
