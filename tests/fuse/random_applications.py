"""Writes seeded random applications for `lathe fuse -- ./application`. Each prints a hash of every array.

The arguments are the width, the height, the number of steps, and the step in whose middle the program leaves its loop.
"""

import random
import sys

FIELDS = 5

PRELUDE = r"""#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>
typedef %(real)s real;
const int HALO = 2;
struct Grid { int w, h, pitch; };
#define AT(a, i, j) a[(j) * g.pitch + (i)]

static unsigned long long hash_of(const void *device, size_t size) {
    std::vector<unsigned char> bytes(size);
    cudaMemcpy(bytes.data(), device, size, cudaMemcpyDeviceToHost);
    unsigned long long hash = 14695981039346656037ULL;
    for (unsigned char byte : bytes) hash = (hash ^ byte) * 1099511628211ULL;
    return hash;
}
"""

MAIN = r"""
int main(int, char **argv) {
    Grid g = {atoi(argv[1]), atoi(argv[2]), atoi(argv[1]) + 2 * HALO};
    const int steps = atoi(argv[3]), last_step = atoi(argv[4]), count = g.pitch * (g.h + 2 * HALO);
    real *f[%(fields)d], *sums;
    int *marks;
    std::vector<real> values(count);
    for (int k = 0; k < %(fields)d; k++) {
        for (int p = 0; p < count; p++) values[p] = (real)((p * 7919 + k * 104729) %% 1009) / 503 - 1;
        cudaMalloc(&f[k], count * sizeof(real));
        cudaMemcpy(f[k], values.data(), count * sizeof(real), cudaMemcpyHostToDevice);
    }
    cudaMalloc(&marks, count * sizeof(int));
    cudaMemset(marks, 0, count * sizeof(int));
    cudaMalloc(&sums, 256 * sizeof(real));
    cudaMemset(sums, 0, 256 * sizeof(real));
    cudaStream_t stream = 0, other = 0;
    %(streams)s
    real dt = 0.25;
    for (int step = 0; step < steps; step++) {
        %(step)s
    }
    cudaDeviceSynchronize();
    for (int k = 0; k < %(fields)d; k++) printf("%%016llx\n", hash_of(f[k], count * sizeof(real)));
    printf("%%016llx %%016llx\n", hash_of(marks, count * sizeof(int)), hash_of(sums, 256 * sizeof(real)));
    return cudaGetLastError() != cudaSuccess;
}
"""

PARAMETERS = "Grid g, real *out, real *a, real *b, int *marks, real *sums, real dt, int step"


class Application:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kernels = []

    def neighbour(self, array, reach):
        choose = self.random.choice
        di, dj = self.random.randint(-reach, reach), self.random.randint(-reach, reach)
        if not reach:
            return f"AT({array}, i, j)"
        return choose(
            [
                f"AT({array}, i + {di}, j + {dj})",
                f"AT({array}, i + {di}, j)",
                f"AT({array}, i, j + {dj})",
                f"AT({array}, min(i + 1, g.w + HALO - 1), max(j - 1, HALO))",
                f"AT({array}, 3, j)",
                f"AT({array}, (i - HALO + 1) % g.w + HALO, j)",
                f"AT({array}, AT(b, i, j) > 0 ? i - 1 : i + 1, j)",
            ]
        )

    def value(self, reach):
        """Stays between -2 and 2. Only `a` and `b` are read away from the point."""
        x, y, z = (self.neighbour(self.random.choice("ab"), reach) for _ in range(3))
        return self.random.choice(
            [
                f"(real)0.3 * {x} - (real)0.45 * {y} + (real)0.2 * AT(out, i, j)",
                f"({x} * {y} - {z} * {x}) / 8 + dt",
                f"{x} / (2 + {y} * {y}) - dt * {z}",
                f"{x} > {y} ? {z} / 3 : sqrt(fabs({x})) - 1",
                f"fmin({x}, {y}) * (real)0.7 + (step % 3) * (real)0.1",
                f"({x} + {y}) * (real)0.4 + (AT(marks, i, j) & 3) * (real)0.05",
                f"sin({x} * ({y} > (real)0.5 ? (real)3e9 : 3)) + exp(-{z} * {z})",
                x,
            ]
        )

    def body(self):
        store = f"AT(out, i, j) = {self.value(self.random.choice([0, 1, 1]))};"
        return self.random.choice(
            [
                store,
                store,
                store,
                f"if (AT(a, i, j) > (real)-0.2) {store}",
                f"if ((i + j) % 2) {store}",
                f"if (i == HALO || j == g.h) AT(out, i, j) = 1; else {store}",
                f"{store} AT(marks, i, j) = AT(marks, i, j) * 5u + (AT(out, i, j) > 0) + i;",
                f"{store} AT(out, i, j) *= (real)0.9;",
            ]
        )

    def interior_kernel(self):
        """Returns the kernel's text and its launch's shape."""
        margin = self.random.choice([0, 0, 1])
        first, w, h = f"HALO - {margin}", f"(g.w + 2 * {margin})", f"(g.h + 2 * {margin})"
        flat = f"int i = {first} + p % {w}, j = {first} + p / {w}; {self.body()}"
        number = "blockIdx.x * blockDim.x + threadIdx.x"
        return self.random.choice(
            [
                (
                    f"int i = {first} + {number}, j = {first} + blockIdx.y * blockDim.y + threadIdx.y;\n"
                    f"    if (i >= {first} + {w} || j >= {first} + {h}) return;\n    {self.body()}",
                    f"dim3(({w} + 15) / 16, ({h} + 3) / 4), dim3(16, 4)",
                ),
                (f"int p = {number};\n    if (p < {w} * {h}) {{ {flat} }}", f"({w} * {h} + 63) / 64, 64"),
                (
                    f"size_t p = {number};\n    if (p < (size_t){w} * {h}) {{ {flat} }}",
                    f"({w} * {h} + 127) / 128, 128",
                ),
                (f"int i = {first} + threadIdx.x, j = {first} + blockIdx.x;\n    {self.body()}", f"{h}, {w}"),
                (
                    f"for (int p = {number}; p < {w} * {h}; p += gridDim.x * blockDim.x) {{ {flat} }}",
                    self.random.choice([f"({w} * {h} + 63) / 64, 64", "3, 32", "1, 96"]),
                ),
                (
                    f"int i = {first} + {number};\n    if (i < {first} + {w})\n"
                    f"        for (int j = {first}; j < {first} + {h}; j++) {{ {self.body()} }}",
                    f"({w} + 31) / 32, 32",
                ),
            ]
        )

    def tile_kernel(self):
        """Stages `a` in shared memory. The last blocks reach past the grid."""
        width, height = self.random.choice([(8, 4), (16, 2), (32, 8)])
        if self.random.random() < 0.5:
            fill = (
                "if (i <= g.w + HALO && j <= g.h + HALO) {\n        s[y][x] = AT(a, i, j);\n"
                "        if (x == 1) s[y][0] = AT(a, i - 1, j);\n"
                f"        if (x == {width}) s[y][x + 1] = AT(a, i + 1, j);\n"
                "        if (y == 1) s[0][x] = AT(a, i, j - 1);\n"
                f"        if (y == {height}) s[y + 1][x] = j == g.h ? 0 : AT(a, i, j + 1); }}"
            )
        else:
            fill = (
                f"for (int v = y - 1; v < {height + 2}; v += {height})\n"
                f"        for (int u = x - 1; u < {width + 2}; u += {width})\n"
                "            s[v][u] = AT(a, min(i - x + u, g.w + HALO), min(j - y + v, g.h + HALO)) * dt;"
            )

        first, second = self.random.sample(["[y][x]", "[y][x - 1]", "[y][x + 1]", "[y - 1][x]", "[y + 1][x]"], 2)
        return (
            f"__shared__ real s[{height + 2}][{width + 2}];\n    int x = threadIdx.x + 1, y = threadIdx.y + 1;\n"
            f"    int i = HALO - 1 + blockIdx.x * {width} + x, j = HALO - 1 + blockIdx.y * {height} + y;\n"
            f"    {fill}\n    __syncthreads();\n    if (i < g.w + HALO && j < g.h + HALO)\n"
            f"        AT(out, i, j) = (real)0.4 * s{first} - (real)0.3 * s{second} * AT(b, i, j) / 2;",
            f"dim3((g.w + {width - 1}) / {width}, (g.h + {height - 1}) / {height}), dim3({width}, {height})",
        )

    def reduction_kernel(self):
        choose = self.random.choice
        combine = choose(["%s + %s", "fmax(%s, %s)"])
        store = choose(["", "AT(out, i, j) = v;"])
        loop, blocks = choose(
            [
                ("if (p < g.w * g.h)", "(g.w * g.h + 63) / 64"),
                ("for (; p < g.w * g.h; p += gridDim.x * blockDim.x)", choose("125")),
            ]
        )
        head = (
            f"int t = threadIdx.x, p = blockIdx.x * blockDim.x + t;\n    real sum = 0;\n    {loop} {{\n"
            f"        int i = HALO + p % g.w, j = HALO + p / g.w;\n"
            f"        real v = {self.value(choose([0, 1]))}; {store} sum = {combine % ('sum', 'v')}; }}\n    "
        )
        tail = choose(
            [
                "__shared__ real s[64];\n    s[t] = sum;\n    for (int k = 32; k; k /= 2) {\n"
                f"        __syncthreads(); if (t < k) s[t] = {combine % ('s[t]', 's[t + k]')}; }}\n"
                "    if (!t) sums[blockIdx.x] = s[0];",
                f"for (int k = 16; k; k /= 2) sum = {combine % ('sum', '__shfl_down_sync(~0u, sum, k)')};\n"
                "    if (t % 32 == 0) sums[2 * blockIdx.x + t / 32] = sum;",
                "atomicMax(marks + t % 4, (int)(sum * 1000));",
            ]
        )
        return head + tail, f"{blocks}, 64"

    def other_kernel(self):
        number = "int p = blockIdx.x * blockDim.x + threadIdx.x;\n    "
        return self.random.choice(
            [
                (
                    number + "if (p < g.pitch) for (int k = 0; k < HALO; k++) {\n"
                    "        AT(out, p, HALO - 1 - k) = AT(out, p, HALO + k);\n"
                    "        AT(out, p, g.h + HALO + k) = -AT(out, p, g.h + HALO - 1 - k); }",
                    "(g.pitch + 31) / 32, 32",
                ),
                (
                    number + "if (p >= HALO * (g.h + 2 * HALO)) return;\n    int k = p % HALO, j = p / HALO;\n"
                    "    AT(out, k, j) = AT(out, g.w + k, j);\n    AT(out, g.w + HALO + k, j) = AT(out, HALO + k, j);",
                    "(HALO * (g.h + 2 * HALO) + 31) / 32, 32",
                ),
                (number + "if (p < g.pitch * (g.h + 2 * HALO)) out[p] = a[p];", "(count + 63) / 64, 64"),
                (number + "if (p < g.pitch * (g.h + 2 * HALO) / 2) out[2 * p] = b[p];", "(count + 63) / 64, 64"),
                ("AT(out, 5, 4) = AT(a, 3, 6) * dt;", "1, 1"),
                (
                    "__shared__ real s[32];\n    s[threadIdx.x] = AT(a, threadIdx.x % g.w, 3);\n    __syncthreads();\n"
                    "    AT(out, threadIdx.x, 1) = s[31 - threadIdx.x];",
                    "1, 32",
                ),
            ]
        )

    def launch(self):
        kinds = [self.interior_kernel, self.other_kernel, self.tile_kernel, self.reduction_kernel]
        text, shape = self.random.choices(kinds, weights=[10, 5, 2, 3])[0]()
        name = f"kernel{len(self.kernels)}"
        self.kernels.append(f"__global__ void {name}({PARAMETERS}) {{\n    {text}\n}}\n")
        out, a, b = self.random.sample(range(FIELDS), 3)
        return f"{name}<<<{shape}, 0, stream>>>(g, f[{out}], f[{a}], f[{b}], marks, sums, dt, step);"

    def host_statement(self, has_streams):
        a, b = self.random.sample(range(FIELDS), 2)
        read = f'cudaStreamSynchronize(stream); printf("%016llx\\n", hash_of(f[{a}], count * sizeof(real)));'
        statements = [
            f"if (step % 5 == 3) {{ {read} }}",
            read,
            "dt = dt * (real)0.97;",
            f"std::swap(f[{a}], f[{b}]);",
            "cudaDeviceSynchronize();",
            f"if (step == 9) cudaMemsetAsync(f[{a}], 0, 200, stream);",
            "if (step == 11) g.h -= 2;",
            "cudaGetLastError();",
            f"cudaMemcpyAsync(f[{a}], f[{b}], count * sizeof(real), cudaMemcpyDeviceToDevice, stream);",
            f"cudaMemcpyAsync(f[{a}] + 7, f[{b}] + step % 2, 300 * sizeof(real), cudaMemcpyDefault, stream);",
            "cudaMemsetAsync(marks, 0, 4 * sizeof(int), stream);",
        ]
        if has_streams:
            statements += [
                "cudaDeviceSynchronize(); std::swap(stream, other);",
                f"cudaStreamSynchronize(stream); cudaMemcpyAsync(sums, f[{a}] + 90, 4 * sizeof(real), "
                "cudaMemcpyDeviceToDevice, other); cudaStreamSynchronize(other);",
            ] * 2
        return self.random.choice(statements)

    def text(self):
        has_streams = self.random.random() < 0.25
        statements = [self.launch() for _ in range(self.random.randint(3, 7))]
        extras = [self.host_statement(has_streams) for _ in range(self.random.randint(0, 3))]
        for statement in [*extras, "if (step == last_step) break;"]:
            statements.insert(self.random.randint(1, len(statements)), statement)

        streams = "cudaStreamCreate(&stream); cudaStreamCreate(&other);" if has_streams else ""
        main = MAIN % {"fields": FIELDS, "streams": streams, "step": "\n        ".join(statements)}
        return PRELUDE % {"real": self.random.choice(["float", "double"])} + "".join(self.kernels) + main


def application(seed):
    return Application(seed).text()


if __name__ == "__main__":
    print(application(int(sys.argv[1])))
