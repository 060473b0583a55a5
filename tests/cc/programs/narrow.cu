/* Half, bfloat16 and 8-bit floats on host and device, and warp matrix operations. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include "check.h"

/* clang-format off */
#define BITS(X) \
    X(__float2half(one), 0x3C00) X(__float2half(65519 * one), 0x7BFF) X(__float2half(65520 * one), 0x7C00) \
    X(__float2half_rz(1e6F * one), 0x7BFF) X(__float2half(2049 * one), 0x6800) X(__float2half(2051 * one), 0x6802) \
    X(__float2half_ru(2049 * one), 0x6801) X(__float2half_rd(-2049 * one), 0xE801) X(__float2half(6e-8F * one), 1) \
    X(__float2half(2.9e-8F * one), 0) X(__float2half_ru(1e-30F * one), 1) X(__double2half(2049.0000001 * one), 0x6801) \
    X(__int2half_rn((int)(-3 * one)), 0xC200) X(__hadd(__half(one), __half(2.0F)), 0x4200) \
    X(__half(3 * one) / __half(2.0F), 0x3E00) X(__hmax(__half(-one), __half(2.0F)), 0x4000) \
    X(__high2half(__hmul2(__floats2half2_rn(one, 2), __float2half2_rn(3))), 0x4600) \
    X(__float2bfloat16(257 * one), 0x4380) X(__float2bfloat16(259 * one), 0x4382) \
    X(__float2bfloat16_ru(257 * one), 0x4381) X(__float2bfloat16_rz(259 * one), 0x4381) \
    X(__nv_bfloat16(one) - __nv_bfloat16(3.0F), 0xC000) X(__half2short_rz(__half(2.75F * one)), 2) \
    X(__half2short_rz(__half(60000 * one)), 0x7FFF) \
    X(__nv_fp8x2_e4m3(make_float2(17 * one, -1000)), 0xFE58) X(__nv_fp8x2_e5m2(make_float2(one, 2e-5F)), 0x013C) \
    X(__half(__nv_bfloat16(3 * one)), 0x4200) X(__nv_bfloat16(__half(3 * one)), 0x4040) \
    X(__half(__nv_fp8_e4m3(0.002F * one)), 0x1800) X(__half(__nv_fp8_e5m2(__half(11 * one))), 0x4A00) \
    X((short)__half2uchar_rz(__half(300 * one)), 255) X((short)__bfloat162char_rz(__nv_bfloat16(-2.5F * one)), 0xFFFE) \
    X(__hgt2_mask(__floats2half2_rn(one, 2), __floats2half2_rn(3, -4)) >> 8, 0xFF00)
/* clang-format on */

#define STORE(expression, expected)                                                                                    \
    {                                                                                                                  \
        auto value = expression;                                                                                       \
        *out++ = *(unsigned short *)&value;                                                                            \
    }

__host__ __device__ void evaluate(float one, unsigned short *out){BITS(STORE)}

__global__ void compute(float one, unsigned short *out, __half *sums, const __half *a, const __half *b, float *c) {
    using namespace nvcuda::wmma;
    if (threadIdx.x == 0)
        evaluate(one, out);
    atomicAdd(sums + 1, __hfma(__shfl_xor_sync(~0U, __half((int)threadIdx.x), 1), __half(2.0F), __half(one)));
    out[62] = __half_as_ushort(__hcmadd(__floats2half2_rn(one, 2), __floats2half2_rn(3, -4), __float2half2_rn(1)).y);
    /* 259 is a tie, which the tiny addend breaks downward. */
    out[63] = __bfloat16_as_ushort(__hfma(__nv_bfloat16(7 * one), __nv_bfloat16(37.0F), __nv_bfloat16(-1e-10F)));
    fragment<matrix_a, 16, 16, 16, __half, row_major> left;
    fragment<matrix_b, 16, 16, 16, __half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> product;
    fill_fragment(product, one);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(product, left, right, product);
    store_matrix_sync(c, product, 16, mem_row_major);
    for (int i = 0; i < product.num_elements; i++)
        c[256 + threadIdx.x * 8 + i] = product.x[i];

    __half nan = __ushort_as_half(one * 0x7E00);
    out[61] = __half2ull_rn(nan) >> 48 | __half2int_rn(nan);
}

int main() {
    unsigned short *device = managed<unsigned short>(64), host[64];
    __half *sums = managed<__half>(2), *a = managed<__half>(256), *b = managed<__half>(256);
    float *c = managed<float>(512);
    for (int i = 0; i < 256; i++)
        a[i] = i % 7 - 3, b[i] = i % 5;
    compute<<<1, 32>>>(1, device, sums, a, b, c);
    wait_for_kernels();
    evaluate(1, host);
    int i = 0;
#define COMPARE(expression, expected) NEAR(host[i], expected, 0), NEAR(device[i], expected, 0), i++;
    BITS(COMPARE)
    CHECK(device[61] == 0x8000 && device[62] == 0x4200 && device[63] == 0x4381);
    CHECK((float)sums[0] == 0 && (float)sums[1] == 1024);
    for (i = 0; i < 256; i++) {
        float sum = 1;
        for (int k = 0; k < 16; k++)
            sum += (float)a[i / 16 * 16 + k] * (float)b[i % 16 * 16 + k];
        NEAR(c[i], sum, 0);

        int lane = i / 8, element = i % 8;
        int row = lane / 4 + (element & 2) * 4, column = lane % 4 * 2 + (element & 1) + (element & 4) * 2;
        NEAR(c[256 + i], c[row * 16 + column], 0);
    }
    for (unsigned short bits = 0; bits <= 0x7C00; bits++)
        CHECK(__half_as_ushort(__float2half(__half2float(__ushort_as_half(bits)))) == bits);
    return verdict();
}
