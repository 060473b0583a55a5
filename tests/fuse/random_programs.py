"""Seeded random stencil programs, free of races and of accesses out of bounds. Each holds several independent cases,
since building one costs far more than running it, and prints a digest of every array that it copies back."""

import random
import re

HEADER = """#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#define HALF_OF(x) (0.5f * (x))
#define ADD_TO(sum, x) do { (sum) += (x); } while (0)
struct Pair { float a, b; };
struct Point { int i, j, k; };
struct Grid {
    int nx, ny, nz;
    __device__ int at(int i, int j, int k) const { return AT(i, j, k); }
};
template <class T> struct View {
    const T *data; int nx, ny;
    __device__ View(const T *first, int width, int height) : data(first), nx(width), ny(height) {}
    __device__ T operator()(int i, int j, int k) const { return data[AT(i, j, k)]; }
};
enum Mode { SUM, DIFFERENCE, FIRST };
static void set(float &to, float x) { to = x; }
static void set(double &to, float x) { to = x / 3.0; }
static void set(int &to, float x) { to = x * 8; }
static void set(short &to, float x) { to = x * 8; }
static void set(Pair &to, float x) { to = {x, 1 - x}; }
template <class T> static void fill(T *device, int count, unsigned seed) {
    T *host = (T *)malloc(count * sizeof(T));
    for (int i = 0; i < count; i++) set(host[i], (float)((i + seed * 7919u) * 2654435761u >> 20) / 4096.0f);
    cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice);
    free(host);
}
template <class T> static T *field(int count, unsigned seed) {
    T *device;
    cudaMalloc(&device, count * sizeof(T));
    fill(device, count, seed);
    return device;
}
template <class T> static void digest(const char *name, const T *device, int count) {
    unsigned short *host = (unsigned short *)malloc(count * sizeof(T));
    unsigned hash = 0;
    cudaMemcpy(host, device, count * sizeof(T), cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < count * sizeof(T) / 2; i++) hash = hash * 31 + host[i];
    printf("%s %08x\\n", name, hash);
    free(host);
}
__device__ int clamp_to(int i, int n) { return i < 0 ? 0 : i >= n ? n - 1 : i; }
__device__ int mirror(const int &i, int n) { if (i < 0) return n > 1; if (i >= n) return n - 1; return i; }
__device__ float bounded(float x) { if (x > 50) return 50; return x < -50 ? -50 : x; }
template <class T> __device__ T fetch(const T *a, int i, int j, int k, int nx, int ny) { return a[AT(i, j, k)]; }
template <class T> __device__ T &element(T *a, const Grid &grid, int i, int j, int k) { return a[grid.at(i, j, k)]; }
template <int Parts> __device__ float share(float x) { return x / Parts; }
__device__ void accumulate(float &sum, float x) { sum += x; }
__device__ void halves(float x, float *low, float *high) { *low = 0.25f * x; *high = 0.75f * x; }
__device__ int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ Point point() { Point p; p.i = thread_x(); p.j = blockIdx.y * blockDim.y + threadIdx.y; p.k = blockIdx.z; return p; }
"""
X, Y = "blockIdx.x * blockDim.x + threadIdx.x", "blockIdx.y * blockDim.y + threadIdx.y"
SIZES = "int nx, int ny, int nz"
STRIDE = "blockDim.x * gridDim.x"
DECODINGS = ["int i = n % nx, j = n / nx % ny, k = n / (nx * ny);",
             "int k = n / (nx * ny), rest = n - k * nx * ny, j = rest / nx, i = rest - j * nx;",
             "int i = n % nx, j = n % (nx * ny) / nx, k = n / nx / ny;"]
LAYOUTS = ["#define AT(i, j, k) ((i) + nx * ((j) + ny * (k)))\n#define COUNT (nx * ny * nz)\n"] * 3 + [
    "#define AT(i, j, k) ((k) * nx * ny + (i) * ny + (j))\n#define COUNT (nx * ny * nz)\n",
    "#define AT(i, j, k) ((i) + 1 + (nx + 2) * ((j) + 1 + (ny + 2) * (k)))\n#define COUNT ((nx + 2) * (ny + 2) * nz)\n"]
ARGUMENTS = "nx = atoi(argv[1]), ny = atoi(argv[2]), nz = atoi(argv[3]), steps = atoi(argv[4]);"
# What the source says of the sizes: large defaults, so that fusing pays; nothing; or all, and the arguments are unused.
STARTS = [f"int nx = 2048, ny = 2048, nz = 16, steps = 100; if (argc == 5) {ARGUMENTS}"] * 2 + [
    f"int {ARGUMENTS}", "const int nx = 71, ny = 21, nz = 5, steps = 7;", "const int nx = 64, ny = 32, nz = 4, steps = 7;"]
# What a kernel may use besides its arrays: the parameter, and the argument.
SCALARS = [("int nx", "nx"), ("int ny", "ny"), ("int nz", "nz"), ("int count", "count"), ("float t", "0.25f * t"),
           ("Grid grid", "Grid{nx, ny, nz}"), ("Mode mode", "(Mode)(t % 3)"), ("int on", "1"), ("bool off", "false"),
           ("int limit", "nx - t")]
# Ways to make `v` from two numbers.
MIXTURES = [
    "float v = $x + $y;", "float v = $x + $y;", "float v = $x - $y + t;", "double v = $x * 0.3 + $y;",
    "float v = $x; switch (mode) { case SUM: v += $y; break; case DIFFERENCE: v -= $y; default: v *= 0.5f; }",
    "float v; switch ((i + j) % 3) { case 0: v = $x; break; case 1: if (i > 2) { v = $y; break; } default: v = t; }",
    "float v = 0; for (int r = 0; r < 9; r++) { if (r % 2) continue; v += 0.25f * ($x); if (v > $y) break; }",
    "float v = $x; int r = 0; while (v < 0.3f && r++ < 3) v += HALF_OF($y);",
    "float v = 0; do { v += $x; } while (off); ADD_TO(v, $y);",
    "float v = share<2>($x); accumulate(v, $y);",
    "float two[2], *last = two + 1; halves($x, two, last); *last += $y; float v = two[0] - two[1];",
    "Pair two = {(float)($x), 0}; float &second = two.b; second = $y; float v = two.a + two.b;",
    "float v = $x > 0.1f ? $y : -0.5f * t;", "float v = i < limit || off ? $x : $y;",
    "float v = $x; if (on) v += $y; else v = 0; if (j == 1 && on) v = -v;",
    "auto v = fmaxf($x, 0.1f) + $y + (threadIdx.x < 1024);",
]


class Kernel:
    """A body in the making. An array that is used twice may be passed as two parameters."""

    def __init__(self, case):
        self.case, self.rng = case, case.rng
        self.parameters, self.guards = [], set()

    def parameter(self, array):
        if array not in self.parameters or self.rng.random() < 0.1:
            self.parameters.append(array)
        return f"p{len(self.parameters) - 1 - self.parameters[::-1].index(array)}"

    def at(self, array, subscripts="i, j, k", is_store=False):
        name, kind = self.parameter(array), self.case.types[array]
        if "," not in subscripts or subscripts.startswith("c + "):
            return f"{name}[{subscripts}]"
        forms = [f"{name}[AT({subscripts})]"] * 6 + [f"*({name} + AT({subscripts}))"]
        if self.case.uses_grid:
            forms += [f"{name}[grid.at({subscripts})]", f"element({name}, grid, {subscripts})"]
        if not is_store:
            forms += [f"fetch({name}, {subscripts}, nx, ny)", f"View<{kind}>({name}, nx, ny)({subscripts})"]
        return f"({self.rng.choice(forms)})"

    def load(self, array, subscripts="i, j, k"):
        kind, text = self.case.types[array], self.at(array, subscripts)
        return f"{text}.{self.rng.choice('ab')}" if kind == "Pair" else f"0.125f * {text}" if kind in ("int", "short") else text

    def store(self, array, value, subscripts="i, j, k"):
        rng, kind, target = self.rng, self.case.types[array], self.at(array, subscripts, is_store=True)
        if kind == "Pair":
            return rng.choice([f"{target} = Pair{{(float)({value}), t}};"] * 3 + [f"{target}.b = {value};"])
        if kind in ("int", "short"):
            return rng.choice([f"{target} = bounded({value}) * 8;"] * 4 + [f"if ({value} > 0.2f) {target}++;"])
        return rng.choice([f"{target} = {value};"] * 5 + [f"{target} += {value};", f"{{ {kind} &r = {target}; r = {value} - r / 2; }}"])

    def neighbour(self, edge):
        rng = self.rng
        reach = [rng.choice([-2, -1, -1, 0, 0, 0, 1, 1]) for _ in range(3)]
        reach[2] = max(reach[2], -1) if self.case.is_3d and rng.random() < 0.4 else 0
        subscripts = []
        for axis, size, offset in zip("ijk", ("nx", "ny", "nz"), reach):
            moved = f"{axis} + {offset}"
            if offset and edge in ("guard", "flat"):
                self.guards.add(f"{axis} >= {-offset}" if offset < 0 else f"{axis} < {size} - {offset}")
            forms = {"clamp": f"clamp_to({moved}, {size})", "minmax": f"min(max({moved}, 0), {size} - 1)",
                     "wrap": f"({moved} + 2 * {size}) % {size}", "mirror": f"mirror({moved}, {size})",
                     "choice": f"({moved} < 0 || {moved} >= {size} ? {axis} : {moved})", "far": f"{size} - 1 - {axis}"}
            subscripts.append(forms.get(edge, moved) if offset else axis)
        return f"c + AT({reach[0]}, {reach[1]}, {reach[2]}) - AT(0, 0, 0)" if edge == "flat" else ", ".join(subscripts)

    def mixture(self, term):
        return re.sub(r"\$[xy]", lambda _: f"{self.rng.choice([0.25, 0.5, -0.375])}f * {term()}", self.rng.choice(MIXTURES))


class Case:
    def __init__(self, rng, name, most_kernels):
        self.rng, self.name = rng, name
        self.is_3d, self.uses_grid, self.is_line = rng.random() < 0.35, rng.random() < 0.25, rng.random() < 0.15
        kinds = ["float"] * 3 + ["double", "int", "short", "Pair"] if rng.random() < 0.4 else [rng.choice(["float", "double"])]
        self.types = {f"a{n}": rng.choice(kinds) for n in range(rng.randint(3, 6))}
        self.arrays = list(self.types)
        self.functions, self.steps, self.recent, self.launches = [], [], [], []
        makers = {self.stencil: 0 if self.is_line else 14, self.elementwise: 4, self.boundary: 2, self.copy: 2, self.column: 1,
                  self.blockwise: 1, self.host_step: 3, self.again: 1}
        for _ in range(rng.randint(1, most_kernels)):
            rng.choices(list(makers), list(makers.values()))[0](Kernel(self))

    def source(self):
        return self.rng.choice(self.recent[-2:] if self.recent and self.rng.random() < 0.7 else self.arrays)

    def like(self, array):
        """Another array of the same type, or None."""
        return self.rng.choice([a for a in self.arrays if a != array and self.types[a] == self.types[array]] or [None])

    def add(self, kernel, body, shape):
        rng, name = self.rng, f"{self.name}_k{len(self.functions)}"
        scalars = [pair for pair in SCALARS if re.search(rf"\b{pair[0].split()[1]}\b", body.replace("COUNT", "nz") + " nx ny")]
        types = [self.types[a] for a in kernel.parameters]
        head = "template <class T> " if rng.random() < 0.15 else ""
        parameters = [f"{'T' if head and not n else kind} *p{n}" for n, kind in enumerate(types)] + [p for p, _ in scalars]
        self.functions.append(f"{head}__global__ void {name}({', '.join(parameters)}) {{\n{body}\n}}")
        arguments = ", ".join([f"p{n}" for n in range(len(types))] + [a for _, a in scalars])
        launch = f"{name}<<<{shape}>>>({arguments});"
        if rng.random() < 0.2:
            pointers = "".join(f"{kind} *p{n}, " for n, kind in enumerate(types))
            self.functions.append(f"static void run_{name}({pointers}{SIZES}, int t) {{ int count = COUNT; {launch} }}")
            launch = f"run_{name}({''.join(f'p{n}, ' for n in range(len(types)))}nx, ny, nz, t);"
        self.launches.append(re.sub(r"\bp(\d+)\b", lambda found: kernel.parameters[int(found.group(1))], launch))
        self.steps.append(self.launches[-1])

    def flat_launch(self, work, totals=("count", "COUNT")):
        """Runs `work` for each n below a total that is at most count."""
        rng = self.rng
        total, size = rng.choice(totals), rng.choice([32, 64, 96])
        shape = rng.choice([f"(count + {size - 1}) / {size}, {size}", f"count / {size} + 1, {size}"])
        return rng.choice([
            (f"int n = {X}; if (n >= {total}) return; {work}", shape),
            (f"unsigned n = {X}; if (n < {total}) {{ {work} }}", shape),
            (f"size_t n = (size_t){X}; if (n < {total}) {{ {work} }}", shape),
            (f"const int n = thread_x(); if (n <= {total} - 1) {{ {work} }}", shape),
            (f"for (int n = {X}; n < {total}; n += {STRIDE}) {{ {work} }}", "5, 32"),
            (f"int n = blockIdx.x * 128 + threadIdx.x; for (int half = 0; half < 2; half++, n += 64) if (n < {total}) {{ {work} }}", "(count + 127) / 128, 64"),
            (f"int n = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; if (n < {total}) {{ {work} }}", "dim3(3, count / 96 + 1), 32"),
            (f"for (int n = blockIdx.x * 200 + threadIdx.x; n < min({total}, (int)blockIdx.x * 200 + 200); n += blockDim.x) {{ {work} }}", "count / 200 + 1, 32"),
            (f"int n = thread_x(), stride = {STRIDE}; while (n < {total}) {{ {work} n += stride; }}", "3, 64"),
        ])

    def grid_launch(self, work):
        """Runs `work` for each i, j and k, or for those off the edges."""
        rng = self.rng
        width, height = rng.choice([(8, 4), (16, 2), (32, 8), (5, 3)])
        plane, block = f"(nx + {width - 1}) / {width}, (ny + {height - 1}) / {height}", f"dim3({width}, {height})"
        volume, ijk = f"dim3({plane}, nz), {block}", f"int i = {X}, j = {Y}, k = blockIdx.z;"
        work = f"const int c = AT(i, j, k); {work}" if re.search(r"\bc\b", work) else work
        if rng.random() < 0.25:
            return self.flat_launch(f"{rng.choice(DECODINGS)} {work}", ["nx * ny * nz"])
        return rng.choice([
            (f"{ijk} if (i >= nx || j >= ny) return; {work}", volume),
            (f"{ijk} if (i < nx && j < ny) {{ {work} }}", volume),
            (f"{ijk} bool is_in = i < limit && j < ny; if (!is_in) return; {work}", volume),
            (f"Point at = point(); int i = at.i, j = at.j, k = at.k; if (i < nx) if (j < ny) {{ {work} }}", volume),
            (f"int i = {X} + 1, j = 1 + {Y}, k = blockIdx.z; if (i < nx - 1 && j < ny - 1) {{ {work} }}", volume),
            (f"int i = {X}, j = {Y}; if (i < nx && j < ny) for (int k = 0; k < nz; k++) {{ {work} }}", f"dim3({plane}), {block}"),
            (f"int i = {X}, k = blockIdx.y; if (i >= nx) return; for (int j = ny - 1; j >= 0; j--) {{ {work} }}", "dim3((nx + 15) / 16, nz), 16"),
            (f"int j = blockIdx.x, k = blockIdx.y; for (int i = threadIdx.x; i < nx; i += blockDim.x) {{ {work} }}", "dim3(ny, nz), 32"),
            (f"int k = blockIdx.z; for (int j = {Y}; j < ny; j += blockDim.y * gridDim.y) for (int i = {X}; i < nx; i += {STRIDE}) {{ {work} }}", f"dim3(2, 3, nz), {block}"),
            (f"int j = {X}, i = {Y}, k = blockIdx.z; if (i < nx && j < ny) {{ {work} }}", "dim3((ny + 7) / 8, (nx + 3) / 4, nz), dim3(8, 4)"),
            (f"int i = blockIdx.x, j = blockIdx.y, k = blockIdx.z; {work}", "dim3(nx, ny, nz), 1"),
        ])

    def stencil(self, kernel):
        rng = self.rng
        outputs = rng.sample(self.arrays, rng.choice([1, 1, 1, 2]))
        edge = rng.choice(["guard"] * 4 + ["flat", "flat", "clamp", "minmax", "wrap", "mirror", "choice", "far"])
        kernel.guards = set(rng.sample(["i != 0", "j < ny - 1", "i > 1", "(i + j) % 2 == 0", "on", "off", "i < nx / 2", "j != 3"],
                                       rng.choice([0, 0, 0, 1])))

        def term():
            array = self.source()
            return kernel.load(array, "i, j, k" if array in outputs or rng.random() < 0.4 else kernel.neighbour(edge))

        lines = []
        for output in outputs:
            line = f"{{ {kernel.mixture(term)} {kernel.store(output, 'v')} }}"
            lines.append(f"if ({kernel.load(rng.choice(self.arrays) if len(outputs) > 1 else output)} > 0.4f) {line}" if rng.random() < 0.1 else line)
        guard = " && ".join(sorted(kernel.guards, reverse=True)) or "true"
        otherwise = f" else {{ {kernel.store(outputs[0], '0.5f')} }}" if rng.random() < 0.2 else ""
        self.add(kernel, *self.grid_launch(f"if ({guard}) {{ {' '.join(lines)} }}{otherwise}"))
        self.recent += outputs

    def elementwise(self, kernel):
        """Knows nothing of rows."""
        rng, output = self.rng, self.rng.choice(self.arrays)
        reach = rng.choice(["0", "0", "0", "1", "nx"])

        def term():
            array = self.source()
            return kernel.load(array, "n" if array == output or reach == "0" else f"n {rng.choice('+-')} {reach}")

        work = f"int i = n, j = 1; {kernel.mixture(term)} {kernel.store(output, 'v', 'n')}"
        self.add(kernel, *self.flat_launch(work if reach == "0" else f"if (n >= {reach} && n + {reach} < count) {{ {work} }}"))
        self.recent.append(output)

    def boundary(self, kernel):
        rng, array = self.rng, self.source()
        size, length, wall = rng.choice([("ny", "nx", "{}, s, k"), ("nx", "ny", "s, {}, k")])
        inner = [kernel.load(array, wall.format(where)) for where in ("1", f"{length} - 2")]
        low, high = rng.choice([("1.5f", "t"), inner, inner[::-1]])
        stores = kernel.store(array, low, wall.format("0")) + kernel.store(array, high, wall.format(f"{length} - 1"))
        self.add(kernel, f"int s = {X}, k = blockIdx.y; if (s < {size} && nx > 3 && ny > 3) {{ {stores} }}", f"dim3(({size} + 15) / 16, nz), 16")

    def copy(self, kernel):
        source = self.source()
        target = self.like(source)
        if not target or self.rng.random() < 0.3:
            self.steps.append(f"cudaMemset({source}, 0, count * sizeof *{source});")
        elif self.rng.random() < 0.5:
            self.steps.append(f"cudaMemcpy({target}, {source}, count * sizeof *{source}, cudaMemcpyDeviceToDevice);")
        else:
            self.add(kernel, *self.flat_launch(f"{kernel.at(target, 'n')} = {kernel.at(source, 'n')};"))
        self.recent.append(target or source)

    def column(self, kernel):
        rng, source, target = self.rng, self.source(), self.rng.choice(self.arrays)
        work = rng.choice([f"sum = 0.5f * sum + 0.25f * {kernel.load(source)};", f"if (k) sum = 0.5f * {kernel.load(target, 'i, j, k - 1')};",
                           f"if ({kernel.load(source)} > 0.7f) {rng.choice(['break', 'continue', 'return'])};", ""])
        self.add(kernel, f"int i = {X}, j = {Y}; if (i >= nx || j >= ny) return; float sum = {kernel.load(rng.choice([source, target]), 'i, j, 0')}; "
                 f"for (int k = 0; k < nz; k++) {{ {work} {kernel.store(target, 'sum')} }}", "dim3((nx + 7) / 8, (ny + 7) / 8), dim3(8, 8)")
        self.recent.append(target)

    def blockwise(self, kernel):
        source, target = self.source(), self.rng.choice(self.arrays)
        self.add(kernel, f"__shared__ float line[32]; int n = {X}; line[threadIdx.x] = n < count ? {kernel.load(source, 'n')} : 0; "
                 f"__syncthreads(); if (n < count) {{ {kernel.store(target, 'line[31 - threadIdx.x]', 'n')} }}", "(count + 31) / 32, 32")
        self.recent.append(target)

    def swap(self):
        a = self.source()
        b = self.like(a) or a
        return self.rng.choice([f"std::swap({a}, {b});", f"{{ auto old = {a}; {a} = {b}; {b} = old; }}"])

    def host_step(self, _):
        rng, array = self.rng, self.source()
        self.steps.append(rng.choice([
            self.swap(), f"if (t == 2) {self.swap()}", "cudaDeviceSynchronize();", "if (cudaGetLastError() != cudaSuccess) exit(1);",
            f'if (t % 3 == 1) digest("{self.name} {array} early", {array}, count);', f"if (t == 3) fill({array}, count, 9);",
            f'digest("{self.name} {array} each", {rng.choice(self.arrays)}, 1);', "if (t == 4) continue;", "if (t == 5) break;"]))

    def again(self, _):
        if self.launches:
            launch = self.rng.choice(self.launches)
            self.steps.append(self.rng.choice([launch, f"if (t % 2) {launch}", f"for (int inner = 0; inner < 5; inner++) {launch}"]))

    def text(self):
        rng = self.rng
        if rng.random() < 0.4:
            self.steps.append(self.swap())
        results = rng.sample(self.arrays, rng.randint(1, 2)) + self.recent[-1:]
        lines = [f"static void {self.name}({SIZES}, int steps) {{", "int count = COUNT;"]
        if len(set(self.types.values())) == 1 and rng.random() < 0.12:
            lines += [f"auto pool = field<{self.types['a0']}>({len(self.arrays)} * count, 1);"]
            lines += [f"auto {a} = pool + {n} * count;" for n, a in enumerate(self.arrays)]
            owned = ["pool"]
        else:
            lines += [f"auto {a} = field<{kind}>(count, {n});" for n, (a, kind) in enumerate(self.types.items())]
            owned = self.arrays
        loop = rng.choice(["for (int t = 0; t < steps; t++)"] * 4 + ["for (int t = 1; t <= steps; ++t)", "for (int t = steps; t--;)",
                           "for (int outer = 0; outer < 2; outer++) for (int t = 0; t < steps / 2; t++)"])
        lines += [f"{{ int t = 1; {rng.choice(self.launches)} }}"] if self.launches and rng.random() < 0.15 else []
        lines += [loop + " {", *self.steps, "}"]
        lines += [f'digest("{self.name} {a}", {a}, count);' for a in results] + [f"cudaFree({a});" for a in owned]
        return "\n".join(self.functions + lines) + "\n}\n"


def program(seed, cases, most_kernels=6, only=None):
    """Its arguments are NX NY NZ STEPS. `only` picks one case."""
    rng = random.Random(seed)
    made = [Case(random.Random(f"{seed} {n}"), f"case{n}", most_kernels) for n in range(cases) if only in (None, n)]
    calls = "".join(f"{case.name}(nx, ny, {'nz' if case.is_3d else '1'}, steps);\n" for case in made)
    return (rng.choice(LAYOUTS) + HEADER + "".join(case.text() for case in made)
            + f"int main(int argc, char **argv) {{\n{rng.choice(STARTS)}\n{calls}}}\n")
