// Asynchronous matrix products on the tensor cores (sm_90a): D (64 by N, FP32) = A (64 by 16) * B (16 by N) [+ D].
//
// A whole warpgroup issues each product. A and B lie in shared memory and D in registers, N / 2 to a thread. A batch is
//     pin(d); begin(); multiply<N, type>(d, a, b, accumulate); ...; commit(); wait(); pin(d);
// Take the compiler's note that it serialised wgmma instructions (C7510) as an error: it costs most of the speed.
#pragma once

#include "warpgroup.cuh"

namespace kat {
namespace hopper {
namespace wgmma {

enum class input { f16, bf16 };

// The axis along which an operand's values are adjacent in shared memory.
enum class major { k, mn };

enum class swizzle { none = 0, bytes_128 = 1, bytes_64 = 2, bytes_32 = 3 };

// Where an operand lies in shared memory, and how.
struct descriptor {
    unsigned long long bits;

    // The same layout, `bytes` (a multiple of 16) further on.
    __device__ __forceinline__ descriptor operator+(unsigned bytes) const {
        return {(bits & 0xffffffff00000000ull) | (static_cast<unsigned>(bits) + bytes / 16)};
    }
};

// The general form, with the "leading" and "stride" byte offsets of the PTX manual. For an unswizzled K-major operand
// they are the steps between blocks of 8 rows by 16 bytes: along K, and along M or N.
__device__ __forceinline__ descriptor describe(shared_address_t start, unsigned leading_bytes, unsigned stride_bytes,
                                               swizzle mode) {
    const unsigned low = (start & 0x3ffff) / 16 | leading_bytes / 16 << 16;
    const unsigned high = stride_bytes / 16 | static_cast<unsigned>(mode) << 30;
    return {static_cast<unsigned long long>(high) << 32 | low};
}

// Rows of 64 values of K with the 128-byte swizzle, from a 1024-byte boundary. The next 16 values of K are 32 bytes on.
__device__ __forceinline__ descriptor describe_k_major(shared_address_t start) {
    return describe(start, 16, 1024, swizzle::bytes_128);
}

// Boxes, `box_bytes` apart, whose rows hold 64 values of M or N with the 128-byte swizzle. The next 16 values of K are
// 2048 bytes on.
__device__ __forceinline__ descriptor describe_mn_major(shared_address_t start, unsigned box_bytes) {
    return describe(start, box_bytes, 1024, swizzle::bytes_128);
}

// The place in D of accumulator `index` of thread `thread` (0 to 127) of the warpgroup.
__host__ __device__ constexpr int accumulator_row(int thread, int index) {
    return thread / 32 * 16 + thread % 32 / 4 + index / 2 % 2 * 8;
}

__host__ __device__ constexpr int accumulator_column(int thread, int index) {
    return index / 4 * 8 + thread % 4 * 2 + index % 2;
}

// Keeps the compiler from moving uses of the accumulators across this point: it cannot see that wait() changes them.
template <int Count>
__device__ __forceinline__ void pin(float (&d)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        asm volatile("" : "+f"(d[i])::"memory");
}

template <int Count>
__device__ __forceinline__ void pin(unsigned (&a)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++)
        asm volatile("" : "+r"(a[i])::"memory");
}

// Orders earlier uses of the accumulators before the products that follow.
__device__ __forceinline__ void begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Closes a batch.
__device__ __forceinline__ void commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest `Pending` batches.
template <int Pending = 0>
__device__ __forceinline__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Inline PTX names every register singly, so the operand lists are spelled out by macros.
// clang-format off
#define KAT_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define KAT_NAMES_32 KAT_NAMES_16 \
    ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define KAT_NAMES_48 KAT_NAMES_32 \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define KAT_NAMES_64 KAT_NAMES_48 \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define KAT_NAMES_80 KAT_NAMES_64 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define KAT_NAMES_96 KAT_NAMES_80 \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define KAT_NAMES_112 KAT_NAMES_96 \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define KAT_NAMES_128 KAT_NAMES_112 \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define KAT_BIND_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define KAT_BIND_16(i) KAT_BIND_4(i), KAT_BIND_4((i) + 4), KAT_BIND_4((i) + 8), KAT_BIND_4((i) + 12)
#define KAT_BIND_32(i) KAT_BIND_16(i), KAT_BIND_16((i) + 16)
#define KAT_BIND_64(i) KAT_BIND_32(i), KAT_BIND_32((i) + 32)
#define KAT_WGMMA_TYPED(shape, types, names, operands, flag, majors, ...)                                              \
    asm volatile("{\n"                                                                                                 \
                 ".reg .pred accumulate;\n"                                                                            \
                 "setp.ne.u32 accumulate, " flag ", 0;\n"                                                              \
                 "wgmma.mma_async.sync.aligned." shape ".f32." types " {" names "}, " operands ", accumulate, 1, 1, "  \
                 majors ";\n"                                                                                          \
                 "}"                                                                                                   \
                 : __VA_ARGS__                                                                                         \
                 : "l"(a.bits), "l"(b.bits), "r"(static_cast<unsigned>(accumulate)),                                   \
                   "n"(static_cast<int>(MajorA)), "n"(static_cast<int>(MajorB)))
#define KAT_WGMMA(shape, ...)                                                                                          \
    if constexpr (Type == input::f16)                                                                                  \
        KAT_WGMMA_TYPED(shape, "f16.f16", __VA_ARGS__);                                                                \
    else                                                                                                               \
        KAT_WGMMA_TYPED(shape, "bf16.bf16", __VA_ARGS__)
#define KAT_WGMMA_REGS(shape, names, operands, flag, ...)                                                              \
    asm volatile("{\n"                                                                                                 \
                 ".reg .pred accumulate;\n"                                                                            \
                 "setp.ne.u32 accumulate, " flag ", 0;\n"                                                              \
                 "wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" names "}, " operands ", accumulate, 1, 1, 0;"   \
                 "}"                                                                                                   \
                 : __VA_ARGS__                                                                                         \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits), "r"(static_cast<unsigned>(accumulate)))
// clang-format on

// Starts D = A * B, or D += A * B, in accumulators First to First + N / 2 - 1 of `all`.
template <int N, input Type, major MajorA = major::k, major MajorB = major::k, int First = 0, int Count>
__device__ __forceinline__ void multiply(float (&all)[Count], descriptor a, descriptor b, bool accumulate) {
    static_assert(N % 32 == 0 && N >= 32 && N <= 256, "N is a multiple of 32, up to 256");
    static_assert(First + N / 2 <= Count, "a thread holds N / 2 accumulators");
    float *d = all + First;
    if constexpr (N == 32) {
        KAT_WGMMA("m64n32k16", KAT_NAMES_16, "%16, %17", "%18", "%19, %20", KAT_BIND_16(0));
    } else if constexpr (N == 64) {
        KAT_WGMMA("m64n64k16", KAT_NAMES_32, "%32, %33", "%34", "%35, %36", KAT_BIND_32(0));
    } else if constexpr (N == 96) {
        KAT_WGMMA("m64n96k16", KAT_NAMES_48, "%48, %49", "%50", "%51, %52", KAT_BIND_32(0), KAT_BIND_16(32));
    } else if constexpr (N == 128) {
        KAT_WGMMA("m64n128k16", KAT_NAMES_64, "%64, %65", "%66", "%67, %68", KAT_BIND_64(0));
    } else if constexpr (N == 160) {
        KAT_WGMMA("m64n160k16", KAT_NAMES_80, "%80, %81", "%82", "%83, %84", KAT_BIND_64(0), KAT_BIND_16(64));
    } else if constexpr (N == 192) {
        KAT_WGMMA("m64n192k16", KAT_NAMES_96, "%96, %97", "%98", "%99, %100", KAT_BIND_64(0), KAT_BIND_32(64));
    } else if constexpr (N == 224) {
        KAT_WGMMA("m64n224k16", KAT_NAMES_112, "%112, %113", "%114", "%115, %116", KAT_BIND_64(0), KAT_BIND_32(64),
                  KAT_BIND_16(96));
    } else if constexpr (N == 256) {
        KAT_WGMMA("m64n256k16", KAT_NAMES_128, "%128, %129", "%130", "%131, %132", KAT_BIND_64(0), KAT_BIND_64(64));
    }
}

// The same in FP16, for a K-major B and an A that is in registers: a[i] holds the two values at the place of
// accumulators 2i and 2i + 1, with K for the column.
template <int Count>
__device__ __forceinline__ void multiply_registers(float (&d)[Count], const unsigned (&a)[4], descriptor b,
                                                   bool accumulate) {
    static_assert(Count == 16 || Count == 32 || Count == 64, "N is 32, 64 or 128");
    if constexpr (Count == 16) {
        KAT_WGMMA_REGS("m64n32k16", KAT_NAMES_16, "{%16, %17, %18, %19}, %20", "%21", KAT_BIND_16(0));
    } else if constexpr (Count == 32) {
        KAT_WGMMA_REGS("m64n64k16", KAT_NAMES_32, "{%32, %33, %34, %35}, %36", "%37", KAT_BIND_32(0));
    } else {
        KAT_WGMMA_REGS("m64n128k16", KAT_NAMES_64, "{%64, %65, %66, %67}, %68", "%69", KAT_BIND_64(0));
    }
}

#undef KAT_WGMMA_REGS
#undef KAT_WGMMA
#undef KAT_WGMMA_TYPED
#undef KAT_BIND_64
#undef KAT_BIND_32
#undef KAT_BIND_16
#undef KAT_BIND_4
#undef KAT_NAMES_128
#undef KAT_NAMES_112
#undef KAT_NAMES_96
#undef KAT_NAMES_80
#undef KAT_NAMES_64
#undef KAT_NAMES_48
#undef KAT_NAMES_32
#undef KAT_NAMES_16

} // namespace wgmma
} // namespace hopper
} // namespace kat
