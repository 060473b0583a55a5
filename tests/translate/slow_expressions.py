"""Random expressions over every integer and float type, in a kernel and on the host. They find the patterns that clang
turns into the wrong PTX, as well as the translator's own faults."""

import os
import random

from support import LatheTest, main

INTEGERS = {f"{sign}int{bits}_t": bits for sign in ("", "u") for bits in (8, 16, 32, 64)}
EXPRESSIONS_A_KERNEL = 60
PROGRAM = """
#include <stdint.h>
#define BOTH __host__ __device__ __forceinline__
template <class T> BOTH T least(T a, T b) {{ return a < b ? a : b; }}
template <class T> BOTH T greatest(T a, T b) {{ return a > b ? a : b; }}
BOTH uint32_t rotate(uint32_t x, unsigned n) {{ return x << (n & 31) | x >> (-n & 31); }}
BOTH uint64_t rotate(uint64_t x, unsigned n) {{ return x << (n & 63) | x >> (-n & 63); }}

template <int group> BOTH void evaluate(const uint64_t *in, uint64_t *out);
{groups}
template <int group> __global__ void kernel(const uint64_t *in, uint64_t *out) {{
    evaluate<group>(in + 3 * threadIdx.x, out + 2 * {count} * threadIdx.x);
}}

template <int group> void check(const uint64_t *in, uint64_t *out) {{
    kernel<group><<<1, 128>>>(in, out);
    if (cudaGetLastError() || cudaDeviceSynchronize())
        exit(1);
    uint64_t expected[2 * {count}];
    bool is_shown[{count}] = {{}};
    for (int thread = 0; thread < 128; thread++, in += 3, out += 2 * {count}) {{
        evaluate<group>(in, expected);
        for (int i = 0; i < 2 * {count}; i++)
            if (out[i] != expected[i] && !is_shown[i / 2]) {{
                printf("%d: %lx %lx %lx gives %lx, not %lx\\n", group * {count} + i / 2, in[0], in[1], in[2], out[i], expected[i]);
                is_shown[i / 2] = true;
            }}
    }}
}}

int main() {{
    uint64_t *in, *out, state = 1;
    cudaMallocManaged(&in, 3 * 128 * 8);
    cudaMallocManaged(&out, 2 * {count} * 128 * 8);
    for (int i = 0; i < 3 * 128; i++) {{
        state = state * 6364136223846793005 + 1442695040888963407;
        uint64_t edge = (1ULL << (8 << state % 16 / 4) - 1) + state / 16 % 3 - 1;
        in[i] = state >> 62 == 0 ? edge : state >> 62 == 1 ? (int64_t)(state << 2) >> 59 : state ^ state << 5 ^ state >> 29;
    }}
    {checks}
}}
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def constant(self, bits):
        low, high = sorted(self.random.choices(range(bits + 1), k=2))
        return f"{self.random.choice([(1 << high) - (1 << low), (1 << high) - 1, 1 << low, -1 << low, 7, 10]) % 2**bits}ULL"

    def value(self, kind, depth):
        """Sums and products are unsigned, so nothing is undefined."""
        bits, wide = INTEGERS[kind], "uint64_t" if INTEGERS[kind] == 64 else "uint32_t"
        if not depth:
            return f"(({kind}*)(in + {self.random.randrange(3)}))[0]"
        a = self.value(kind, depth - 1)
        constant, count = f"({kind}){self.constant(bits)}", self.random.choice([self.random.randrange(bits), bits - 1])
        b = constant if self.random.random() < 0.6 else self.value(kind, self.random.randrange(depth))
        other = self.value(self.random.choice(list(INTEGERS)), depth - 1)
        real = self.random.choice(["float", "double"])
        return f"({kind})(" + self.random.choice([
            f"{a} & {b}", f"{a} & {constant}", f"{a} {self.random.choice('|^')} {b}", f"{a} >> {count}", f"{a} >> {count}",
            f"({wide}){a} << {count}", f"({wide}){a} {self.random.choice('+-*')} ({wide}){b}",
            f"({wide}){a} * ({wide}){b}", f"{a} >> ({other} & {bits - 1})", f"({wide}){a} << ({other} & {bits - 1})",
            f"{a} {self.random.choice('/%')} ({kind})(({b} & {2 ** (bits - 1) - 1}ULL) | 1)", other, other,
            f"{other} {self.random.choice(['<', '>=', '=='])} 0 ? {b} : {self.random.choice([a, 0])}",
            f"{self.random.choice(['least', 'greatest'])}({a}, {b})", f"-({wide})({a} < {b})",
            f"rotate(({wide}){a}, {self.random.choice([count, other])})", f"__builtin_bswap{max(bits, 16)}({a})",
            f"__builtin_popcountll({a})", f"(__int128){a} * (int64_t){b} >> {self.random.choice([64, count])}",
            f"(int64_t)(({real}){a} * 0.25F)", f"({real}){a} < ({real}){other}"]) + ")"

    def statement(self, slot):
        """A value that is also stored is one that the compiler cannot fold into the next operation."""
        kind = self.random.choice(list(INTEGERS))
        count, mask = self.random.randrange(INTEGERS[kind]), f"({kind}){self.constant(INTEGERS[kind])}"
        last = self.random.choice([f"x >> {count}", f"x & {mask}", f"(uint64_t)x * (uint64_t){mask}"])
        return f"{{ {kind} x = {self.value(kind, self.random.randint(1, 3))}; out[{2 * slot}] = x; out[{2 * slot + 1}] = {last}; }}"


class Expressions(LatheTest):
    def test_as_on_the_host(self):
        generator, kernels = Generator(int(os.environ.get("LATHE_SEED", 1))), range(40)
        statements = [[generator.statement(slot) for slot in range(EXPRESSIONS_A_KERNEL)] for _ in kernels]
        groups = "".join(f"template <> BOTH void evaluate<{group}>(const uint64_t *in, uint64_t *out) {{\n"
                         + "\n".join(statements[group]) + "\n}\n" for group in kernels)
        self.write("x.cu", PROGRAM.format(groups=groups, count=EXPRESSIONS_A_KERNEL,
                                          checks="".join(f"check<{group}>(in, out);" for group in kernels)))
        flat = sum(statements, [])
        wrong = self.lathe("cc", "-w", "x.cu", "--run").stdout.splitlines()
        self.assertFalse(wrong, "".join(f"\n{flat[int(line.split(':')[0])]}\n  {line}" for line in wrong))


main()
