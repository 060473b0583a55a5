"""Seeded random CUDA kernels that are free of races and of undefined behaviour: arithmetic of every width, loops and
branches that vary between threads or do not, early returns, pointers into each space, barriers, shuffles and votes,
static and dynamic shared memory. Some also rely on the lockstep of a warp, which the reference spells as __syncwarp."""

import random
import sys
from pathlib import Path

from support import LatheTest

HERE = Path(__file__).resolve().parent
SHAPES = [(32, 1), (64, 1), (96, 1), (50, 1), (7, 1), (16, 4), (8, 9), (128, 1)]
INTEGER_FORMS = [
    "({a} + {b})", "({a} - {b})", "({a} * {b})", "({a} ^ {b})", "({a} & {b})", "({a} | {b})", "({a} / ({b} | 1))",
    "({a} % ({b} % 97 + 1))", "({a} << {b} % 32)", "({a} >> {b} % 32)", "(unsigned)((int){a} >> {b} % 32)",
    "(unsigned)((int){a} / (int)({b} % 50 + 1))", "(unsigned)(short){a}", "(unsigned)(signed char)({a} + {b})",
    "(unsigned)(unsigned short)({a} * {b})", "min({a}, {b})", "(unsigned)max((int){a}, (int){b})", "__popc({a})",
    "({a} < {b} ? {a} : ~{b})", "(unsigned)((wide){a} * {b} >> 29)", "({a} >> 5 & 0x3fu)", "({a} << 7 | {a} >> 25)",
    "(unsigned)((long long)(int){a} * (int){b} / 1000)", "bits_of(sqrtf((float){a}) / ((float)({b} % 999) + 0.5f))",
    "(unsigned)(int)floorf((float)(short){a} * 0.37f)", "(unsigned)((double){a} * 0.61 + (double)({b} % 1000))",
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0
        self.shape = self.random.choice(SHAPES)
        self.uses_warps = self.random.random() < 0.7
        self.board_is_dynamic = seed % 2
        self.relies_on_lockstep = seed % 3 == 0

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def value(self, depth=2, uniform=False):
        if depth and self.random.random() < 0.8:
            form = self.random.choice(INTEGER_FORMS)
            return form.format(a=self.value(depth - 1, uniform), b=self.value(depth - 1, uniform))
        leaves = ["k", "u", "v", "blockIdx.x"] + ([] if uniform else ["a", "b", "c", "a", "b", "c", "t"])
        return self.random.choice(leaves + [f"{self.random.choice([1, 3, 200, 65535, 2**31, 2**32 - 1])}u"])

    def condition(self):
        return self.random.choice([f"{self.value(1)} % 3 == 0", f"{self.value(1)} % 7 < 5", f"t < {self.random.choice([8, 32, 40])}",
                                   "threadIdx.x == 0", "threadIdx.x % 32 == 0", "threadIdx.x < u % 40", "t / 32 % 2",
                                   "threadIdx.x >= 3", "(int)threadIdx.x <= (int)(v % 9) - 2"])

    def target(self):
        return self.random.choice("abc")

    def block(self, depth, mask, together, in_plain_loop=False):
        """`mask` names the lanes that are here, if that is known; `together` says that all running threads are."""
        return "".join(self.statement(depth, mask, together, in_plain_loop) for _ in range(self.random.randint(1, 3)))

    def simple(self, in_plain_loop):
        x, value = self.target(), self.value()
        choices = [f"{x} += {value};", f"{x} = {x} * 3 ^ {value};", f"{x} += own[{self.value(1)} % 5]; own[{value} % 5] = t;",
                   f"pointer = a % 3 == 0 ? &own[b % 5] : a % 3 == 1 ? &mine[t] : &out[2 * i + 1]; *pointer += {value};",
                   f"atomicAdd(&out[WORDS - 1 - {value} % 4], {x});", f"atomicMax(&out[WORDS - 5], {value});"]
        if self.random.random() < 0.15:
            choices += [f"{x} ^= mix_into(pointer, {value} % 3);"] * 2
        if in_plain_loop:
            choices += [f"if ({self.condition()}) break;", f"if ({self.condition()}) continue;"] * 2
        return self.random.choice(choices)

    def collective(self, mask):
        x, got, distance = self.target(), self.fresh("got"), self.random.choice([1, 2, 5, 16])
        call, source = self.random.choice([(f"__shfl_xor_sync({mask}, {self.value(1)}, {distance})", f"(t ^ {distance})"),
                                           (f"__shfl_down_sync({mask}, {self.value(1)}, {distance})", f"(t + {distance})"),
                                           (f"__shfl_sync({mask}, {self.value(1)}, b % 32)", "b"),
                                           (f"__ballot_sync({mask}, {self.condition()})", "t")])
        return f"unsigned {got} = {call}; {x} += {mask} >> {source} % 32 & 1 ? {got} : 1;"

    def warp_exchange(self, mask):
        wait = f"{'LOCKSTEP' if self.relies_on_lockstep else '__syncwarp'}({mask});"
        other = f"(t ^ {self.random.choice([1, 2, 5, 16])})"
        return (f"board[t] = {self.value(1)}; {wait} {self.target()} += board[{mask} >> {other} % 32 & 1 ? {other} : t]; "
                "__syncthreads();")

    def statement(self, depth, mask, together, in_plain_loop):
        kinds = ["simple"] * 2 + ["collective"] * 2 * bool(mask) + ["exchange", "exchange", "guarded", "uniform"] * together
        kinds += ["broadcast", "barrier vote"] * together + ["warp exchange"] * (together and bool(mask))
        if depth:
            kinds += ["branch", "loop"] + ["masked branch", "masked loop"] * bool(mask) + ["uniform branch", "uniform loop"] * 2
            kinds += ["return"] * (together and self.random.random() < 0.3)
        kind, n, inner, test = self.random.choice(kinds), self.fresh("n"), self.fresh("mask"), self.condition()

        def nested(mask, together=False, in_loop=in_plain_loop):
            return "{\n" + self.block(depth - 1, mask, together, in_loop) + "}"

        leave = "out[2 * i] = a; return;"
        return {
            "simple": lambda: self.simple(in_plain_loop),
            "collective": lambda: self.collective(mask),
            "exchange": lambda: f"board[t] = {self.value()}; __syncthreads(); "
                                f"{self.target()} += board[{self.value(1)} % T]; __syncthreads();",
            "broadcast": lambda: "".join(f"if (t == {self.random.choice([0, 3])}) board[0] = {self.value(1)}; __syncthreads(); "
                                         f"{self.target()} += board[0]; __syncthreads(); " for _ in range(2)),
            "barrier vote": lambda: f"{self.target()} += __syncthreads_count({test});",
            "warp exchange": lambda: self.warp_exchange(mask),
            "guarded": lambda: f"__syncthreads(); if ({test}) {{ {self.simple(False)} }} __syncthreads();",
            "uniform": lambda: f"{self.random.choice('uv')} += {self.value(uniform=True)};",
            "branch": lambda: f"if ({test}) {nested(None)} else {nested(None)}",
            "loop": lambda: f"for (unsigned {n} = {self.value(1)} % 5; {n}--;) {nested(None, in_loop=True)}",
            "masked branch": lambda: f"bool {n} = {test}; unsigned {inner} = __ballot_sync({mask}, {n}); "
                                     f"if ({n}) {nested(inner)} else {nested(f'({mask} & ~{inner})')}",
            "masked loop": lambda: f"for (unsigned {n} = {self.value(1)} % 4, {inner} = {mask}; "
                                   f"{inner} = __ballot_sync({inner}, {n}), {n}; {n}--) {nested(inner)}",
            "uniform branch": lambda: f"if ({self.value(1, True)} % 3) {nested(mask, together)} else {nested(mask, together)}",
            "uniform loop": lambda: f"for (unsigned {n} = {self.value(1, True)} % 4; {n}--;) {nested(mask, together, False)}",
            "return": lambda: f"bool {n} = {self.value(1)} % 5 == 0; "
                              + (f"mask = __ballot_sync(mask, !{n}); " if mask else "") + f"if ({n}) {{ {leave} }}",
        }[kind]() + "\n"

    def kernel(self, name):
        threads = self.shape[0] * self.shape[1]
        mask = "~0u" if threads % 32 == 0 else "t / 32 < T / 32 ? ~0u : (1u << T % 32) - 1"
        body = "".join(self.block(3, "mask" if self.uses_warps else None, True) for _ in range(2))
        board = "DYNAMIC_SHARED(board);" if self.board_is_dynamic else "__shared__ unsigned board[T];"
        return f"""__global__ void {name}(unsigned *out, unsigned k) {{
const unsigned T = {threads}, t = threadIdx.y * blockDim.x + threadIdx.x, i = blockIdx.x * T + t;
__shared__ unsigned mine[T];
{board}
unsigned a = i * 2654435761u, b = t + k, c = ~i, u = k * 77, v = blockIdx.x, own[5] = {{}}, *pointer = own, mask = {mask};
board[t] = mine[t] = t;
__syncthreads();
{body}out[2 * i] = a ^ b * 3 ^ c * 5 ^ u ^ v * 7 ^ own[t % 5] ^ mine[t] ^ *pointer ^ mask;
}}
"""


def program(seeds):
    generators = {f"seed{seed}": Generator(seed) for seed in seeds}
    kernels = "\n".join(generator.kernel(name) for name, generator in generators.items())
    runs = "".join(f'run("{name}", {name}, {{{g.shape[0]}, {g.shape[1]}, 1}});\n' for name, g in generators.items())
    return f'#include "random_kernels.h"\n\n{kernels}\nint main() {{\n{runs}}}\n'


class RandomKernelTest(LatheTest):
    def compare(self, seeds, environments, reference=("g++", "-x", "c++", "-ffp-contract=off")):
        """Asserts that the translated kernels, under each environment, give what the reference compiler's do."""
        source = self.write("kernels.cu", program(seeds))
        self.run_program(*reference, "-DREFERENCE", "-w", "-I", HERE, source, "-o", "reference")
        self.lathe("cc", "--fmad=false", "-w", "-I", HERE, source, "-o", "translated")
        expected = self.run_program("./reference").stdout.splitlines()
        self.assertEqual(len(set(line.split()[1] for line in expected)), len(seeds))
        for environment in environments:
            with self.subTest(environment):
                self.assertEqual(self.run_program("./translated", env=environment).stdout.splitlines(), expected)


if __name__ == "__main__":
    print(program(range(int(sys.argv[1]), int(sys.argv[2]))))
