/* Keeps the tensor cores busy with zeros. INPUT_BYTES picks the type: 1 (FP8 or int8), 2 (FP16), 4 (TF32) or 8. */

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && INPUT_BYTES < 8

#if INPUT_BYTES == 1
#define SHAPE_AND_TYPES "k32.f32.e4m3.e4m3"
#define FLAGS "1, 1, 1"
#elif INPUT_BYTES == 2
#define SHAPE_AND_TYPES "k16.f32.f16.f16"
#define FLAGS "1, 1, 1, 0"
#else
#define SHAPE_AND_TYPES "k8.f32.tf32.tf32"
#define FLAGS "1, 1, 1"
#endif
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)

/* Hopper reaches its peak only with wgmma. */
__global__ void multiply(int rounds, float *sums) {
    __shared__ __align__(128) unsigned b[1024];
    for (int i = threadIdx.x; i < 1024; i += blockDim.x)
        b[i] = 0;
    asm volatile("fence.proxy.async;");
    __syncthreads();

    /* The address, and the steps between blocks of 8 rows along K and along N, all in units of 16 bytes. */
    const unsigned long long descriptor = __cvta_generic_to_shared(b) / 16 | 8ull << 16 | 16ull << 32;
    float d[64] = {};
    for (int round = 0; round < rounds; round++) {
        asm volatile("wgmma.fence.sync.aligned;");
#pragma unroll
        for (int step = 0; step < 4; step++)
            asm volatile("wgmma.mma_async.sync.aligned.m64n128" SHAPE_AND_TYPES
                         " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
                         "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,"
                         "%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63},"
                         " {%64,%64,%64,%64}, %65, " FLAGS ";"
                         : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
                         : "r"(rounds >> 30), "l"(descriptor));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
    if (d[0] != 0)
        sums[0] = d[0];
}

#else

/* 16 rows of 32 bytes, by 8 columns. */
#if INPUT_BYTES == 1
typedef int Sum;
#define PRODUCT "m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
#define OPERANDS(d) "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(zero)
#elif INPUT_BYTES < 8
typedef float Sum;
#if INPUT_BYTES == 2
#define PRODUCT "m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
#else
#define PRODUCT "m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
#endif
#define OPERANDS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(zero)
#else
typedef double Sum;
#if __CUDA_ARCH__ >= 900
#define PRODUCT "m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};"
#else
#define PRODUCT                                                                                                        \
    "m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%4}, {%4}, {%0,%1};"                                                     \
    "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2,%3}, {%4}, {%4}, {%2,%3};"
#endif
#define OPERANDS(d) "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3]) : "d"((double)zero)
#endif

__global__ void multiply(int rounds, float *sums) {
    const int zero = rounds >> 30;
    Sum chains[8][4];
#pragma unroll
    for (int i = 0; i < 32; i++)
        chains[i / 4][i % 4] = zero * i;

    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int step = 0; step < 64; step++)
            asm volatile("mma.sync.aligned." PRODUCT : OPERANDS(chains[step % 8]));

    Sum sum = 0;
#pragma unroll
    for (int i = 0; i < 32; i++)
        sum += chains[i / 4][i % 4];
    if (sum != 0)
        sums[0] = sum;
}

#endif
