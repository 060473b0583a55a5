/* Tensor-core instructions, against the layouts in PTX's manual. All values are small whole numbers, so sums are exact.
 * Hopper has all of them. */
#include "check.cuh"

__device__ int a_at(int row, int k) {
    return (row * 5 + k * 3 + row * k) % 7 - 3;
}

__device__ int b_at(int k, int column) {
    return (column * 3 + k * 2 + column * k) % 5 - 2;
}

__device__ int c_at(int row, int column) {
    return 8 * row - column;
}

__device__ int d_at(int row, int column, int depth) {
    int sum = c_at(row, column);
#pragma unroll 1
    for (int k = 0; k < depth; k++)
        sum += a_at(row, k) * b_at(k, column);
    return sum;
}

enum Type { F16, BF16, TF32, E4M3, E5M2, S8, S4 };

/* For a float, the value must be 0 or a normal number that fits. */
__device__ unsigned encode(int value, Type type) {
    const int exponent_bits[] = {5, 8, 8, 4, 5}, fraction_bits[] = {10, 7, 23, 3, 2};
    if (type >= S8)
        return value & (type == S8 ? 255 : 15);

    unsigned bits = __float_as_uint(value), exponents = exponent_bits[type], fractions = fraction_bits[type];
    unsigned exponent = (bits >> 23 & 255) - 127 + (1 << (exponents - 1)) - 1;
    return value ? ((bits >> 31 << exponents | exponent) << fractions) | (bits & 0x7fffff) >> (23 - fractions) : 0;
}

struct Operands {
    unsigned a[4], b[2];
    int c[4], d[4];
};

__device__ Operands operands_of(unsigned t, Type type, int per_word, int depth) {
    int group = t % 32 / 4, place = t % 4;
    Operands own = {};
    for (int word = 0; word < 4; word++) {
        for (int i = 0; i < per_word; i++) {
            int k = (word / 2 * 4 + place) * per_word + i;
            own.a[word] |= encode(a_at(group + word % 2 * 8, k), type) << i * 32 / per_word;
            own.b[word / 2] |= encode(b_at(k, group), type) << i * 32 / per_word;
        }
        own.c[word] = c_at(group + word / 2 * 8, 2 * place + word % 2);
        own.d[word] = d_at(group + word / 2 * 8, 2 * place + word % 2, depth);
    }
    return own;
}

#define PRODUCT(T, constraint, shape_and_types, a_list, b_list, ...)                                                   \
    {                                                                                                                  \
        Operands own = operands_of(t, __VA_ARGS__);                                                                    \
        T sums[4] = {(T)own.c[0], (T)own.c[1], (T)own.c[2], (T)own.c[3]};                                              \
        asm volatile("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, " a_list ", " b_list ", {%0,%1,%2,%3};"      \
                     : constraint(sums[0]), constraint(sums[1]), constraint(sums[2]), constraint(sums[3])              \
                     : "r"(own.a[0]), "r"(own.a[1]), "r"(own.a[2]), "r"(own.a[3]), "r"(own.b[0]), "r"(own.b[1]));      \
        CHECK(sums[0] == own.d[0] && sums[1] == own.d[1] && sums[2] == own.d[2] && sums[3] == own.d[3]);               \
    }
#define DEEP(T, constraint, opcode, ...) PRODUCT(T, constraint, opcode, "{%4,%5,%6,%7}", "{%8,%9}", __VA_ARGS__)
#define SHALLOW(T, constraint, opcode, ...) PRODUCT(T, constraint, opcode, "{%4,%5}", "{%8}", __VA_ARGS__)

KERNEL(products_of_floats, 1, 64, 1,
       1){DEEP(float, "+f", "m16n8k16.row.col.f32.f16.f16.f32", F16, 2, 16)
              SHALLOW(float, "+f", "m16n8k8.row.col.f32.bf16.bf16.f32", BF16, 2, 8)
                  DEEP(float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32", TF32, 1, 8)
                      DEEP(float, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32", E4M3, 4, 32)
                          DEEP(float, "+f", "m16n8k32.row.col.f32.e5m2.e5m2.f32", E5M2, 4, 32)}

KERNEL(products_of_integers_in_one_warp_of_two, 1, 32, 2, 1) {
    if (t < 32)
        return;
    DEEP(int, "+r", "m16n8k32.row.col.satfinite.s32.s8.s8.s32", S8, 4, 32)
    SHALLOW(int, "+r", "m16n8k32.row.col.s32.s4.s4.s32", S4, 8, 32)
}

KERNEL(sums_in_halves_and_in_doubles, 1, 32, 1, 1) {
    Operands own = operands_of(t, F16, 2, 8);
    unsigned pairs[2];
    for (int i = 0; i < 2; i++)
        pairs[i] = encode(own.c[2 * i], F16) | encode(own.c[2 * i + 1], F16) << 16;
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%0,%1};"
                 : "+r"(pairs[0]), "+r"(pairs[1])
                 : "r"(own.a[0]), "r"(own.a[1]), "r"(own.b[0]));
    for (int i = 0; i < 2; i++)
        CHECK(pairs[i] == (encode(own.d[2 * i], F16) | encode(own.d[2 * i + 1], F16) << 16));

    double sums[2] = {(double)own.c[0], (double)own.c[1]};
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+d"(sums[0]), "+d"(sums[1])
                 : "d"((double)a_at(t / 4, t % 4)), "d"((double)b_at(t % 4, t / 4)));
    CHECK(sums[0] == d_at(t / 4, t % 4 * 2, 4) && sums[1] == d_at(t / 4, t % 4 * 2 + 1, 4));
}

#define VOLTA_PRODUCT(layouts, a_element, b_element)                                                                   \
    {                                                                                                                  \
        unsigned a[2] = {}, b[2] = {};                                                                                 \
        float s[8] = {};                                                                                               \
        for (int i = 0; i < 4; i++) {                                                                                  \
            a[i / 2] |= encode(a_element * scale, F16) << i % 2 * 16;                                                  \
            b[i / 2] |= encode(b_element, F16) << i % 2 * 16;                                                          \
        }                                                                                                              \
        asm volatile("mma.sync.aligned.m8n8k4." layouts ".f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, "        \
                     "{%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7};"                                                           \
                     : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]), "+f"(s[4]), "+f"(s[5]), "+f"(s[6]), "+f"(s[7])  \
                     : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]));                                                    \
        for (int i = 0; i < 8; i++) {                                                                                  \
            int row = upper + (t & 1) + (i & 2), column = (t & 2) + (i & 5);                                           \
            CHECK(s[i] == (d_at(row, column, 4) - c_at(row, column)) * scale);                                         \
        }                                                                                                              \
    }

KERNEL(four_products_in_a_warp, 1, 32, 1, 1) {
    int upper = t / 16 * 4, place = t % 4, scale = t / 4 % 4 + 1;
    VOLTA_PRODUCT("row.col", a_at(upper + place, i), b_at(i, upper + place))
    VOLTA_PRODUCT("col.row", a_at(upper + i, place), b_at(place, upper + i))
}

KERNEL(matrices_to_and_from_shared_memory, 1, 32, 1, 1) {
    __shared__ __align__(16) unsigned short rows[32][8], copies[32][8];
    for (int column = 0; column < 8; column++)
        rows[t][column] = 8 * t + column;
    __syncthreads();

    unsigned words[4], turned[2], moved;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(rows[t]));
    for (unsigned i = 0; i < 4; i++)
        CHECK(words[i] == (64 * i + 2 * t) * 0x10001 + 0x10000);

    unsigned row = __cvta_generic_to_shared(rows[t]), first = t % 4 * 16 + t / 4;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                 : "=r"(turned[0]), "=r"(turned[1])
                 : "r"(row));
    CHECK(turned[0] == first * 0x10001 + 0x80000 && turned[1] == turned[0] + 64 * 0x10001);

    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(moved) : "r"(words[0]));
    CHECK(moved == turned[0]);

    unsigned copy = __cvta_generic_to_shared(copies[t]);
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1,%2};" ::"r"(copy), "r"(turned[0]),
                 "r"(turned[1])
                 : "memory");
    __syncthreads();
    for (int column = 0; column < 8 && t < 16; column++)
        CHECK(copies[t][column] == rows[t][column]);
}
