"""Seeded random stencil programs. Each holds several independent cases, since building one costs far more than running
it, and prints a digest of every array that it copies back."""

import random

HEADER = """#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#define AT(i, j, k) ((i) + nx * ((j) + ny * (k)))
static float *field(int count, unsigned seed) {
    float *host = (float *)malloc(count * sizeof(float)), *device;
    for (int i = 0; i < count; i++) host[i] = (float)((i + seed * 7919u) * 2654435761u >> 20) / 4096.0f;
    cudaMalloc(&device, count * sizeof(float));
    cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice);
    free(host);
    return device;
}
static void digest(const char *name, const float *device, int count) {
    unsigned *host = (unsigned *)malloc(count * sizeof(float)), hash = 0;
    cudaMemcpy(host, device, count * sizeof(float), cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; i++) hash = hash * 31 + host[i];
    printf("%s %08x\\n", name, hash);
    free(host);
}
__device__ int clamp_to(int i, int n) { return i < 0 ? 0 : i >= n ? n - 1 : i; }
__device__ float fetch(const float *a, int i, int j, int k, int nx, int ny) { return a[AT(i, j, k)]; }
"""
X, Y = "blockIdx.x * blockDim.x + threadIdx.x", "blockIdx.y * blockDim.y + threadIdx.y"
SIZES = "int nx, int ny, int nz"


class Case:
    def __init__(self, rng, name, most_kernels):
        self.rng, self.name = rng, name
        self.is_3d = rng.random() < 0.35
        self.arrays = [f"a{n}" for n in range(rng.randint(3, 6))]
        self.kernels, self.steps, self.recent = [], [], []
        for _ in range(rng.randint(1, most_kernels)):
            rng.choices([self.stencil, self.boundary, self.copy, self.column, self.host_step], [12, 2, 2, 1, 2])[0]()

    def source(self):
        return self.rng.choice(self.recent[-2:] if self.recent and self.rng.random() < 0.7 else self.arrays)

    def add(self, body, shape):
        name = f"{self.name}_k{len(self.kernels)}"
        used = [a for a in self.arrays if a in body]
        self.kernels.append(f"__global__ void {name}({', '.join('float *' + a for a in used)}, {SIZES}, float t) {{\n{body}\n}}")
        self.steps.append(f"{name}<<<{shape}>>>({', '.join(used)}, nx, ny, nz, 0.25f * t);")

    def term(self, array, edge, is_point):
        rng = self.rng
        reach = [0, 0, 0] if is_point else [rng.choice([-2, -1, -1, 0, 0, 0, 1, 1]) for _ in range(3)]
        reach[2] = max(reach[2], -1) if self.is_3d and rng.random() < 0.4 else 0
        subscripts = []
        for axis, offset in zip("ijk", reach):
            size, moved = "n" + "xyz"["ijk".index(axis)], f"{axis} + {offset}"
            if offset and edge == "guard":
                self.guards.add(f"{axis} >= {-offset}" if offset < 0 else f"{axis} < {size} - {offset}")
            forms = {"guard": moved, "clamp": f"clamp_to({moved}, {size})", "minmax": f"min(max({moved}, 0), {size} - 1)",
                     "wrap": f"({moved} + 2 * {size}) % {size}"}
            subscripts.append(forms[edge] if offset else axis)
        index = ", ".join(subscripts)
        return f"fetch({array}, {index}, nx, ny)" if rng.random() < 0.15 else f"{array}[AT({index})]"

    def stencil(self):
        rng = self.rng
        outputs = rng.sample(self.arrays, rng.choice([1, 1, 1, 2]))
        edge = rng.choice(["guard", "guard", "clamp", "minmax", "wrap"])
        self.guards = set(rng.sample(["i != 0", "j < ny - 1", "i > 1", "(i + j) % 2 == 0"], rng.choice([0, 0, 0, 1])))
        lines = []
        for output in outputs:
            sources = [self.source() for _ in range(rng.randint(1, 3))]
            value = " + ".join(f"{rng.choice([0.25, 0.5, -0.375])}f * {self.term(a, edge, a in outputs or rng.random() < 0.4)}"
                               for a in sources)
            store = f"{output}[AT(i, j, k)] {rng.choice(['=', '=', '=', '+='])} {value}{rng.choice(['', '', ' + t'])};"
            lines.append(f"if ({rng.choice(self.arrays)}[AT(i, j, k)] > 0.4f) {store}" if rng.random() < 0.1 else store)
        body, guard = " ".join(lines), " && ".join(sorted(self.guards)) or "true"
        otherwise = f" else {outputs[0]}[AT(i, j, k)] = 0.5f;" if rng.random() < 0.2 else ""
        work = f"if ({guard}) {{ {body} }}{otherwise}"
        decode = "int i = n % nx, j = n / nx % ny, k = n / (nx * ny);"
        width, height = rng.choice([(8, 4), (16, 2), (32, 8)])
        plane = f"(nx + {width - 1}) / {width}, (ny + {height - 1}) / {height}"
        block = f"dim3({width}, {height})"
        self.add(*rng.choice([
            (f"int i = {X}, j = {Y}, k = blockIdx.z; if (i >= nx || j >= ny) return; {work}", f"dim3({plane}, nz), {block}"),
            (f"int i = {X}, j = {Y}, k = blockIdx.z; if (i < nx && j < ny) {{ {work} }}", f"dim3({plane}, nz), {block}"),
            (f"int i = {X}, j = {Y}; if (i < nx && j < ny) for (int k = 0; k < nz; k++) {{ {work} }}", f"dim3({plane}), {block}"),
            (f"int j = {X}, i = {Y}, k = blockIdx.z; if (i < nx && j < ny) {{ {work} }}", "dim3((ny + 7) / 8, (nx + 3) / 4, nz), dim3(8, 4)"),
            (f"int n = {X}; if (n >= nx * ny * nz) return; {decode} {work}", "(nx * ny * nz + 63) / 64, 64"),
            (f"for (int n = {X}; n < nx * ny * nz; n += blockDim.x * gridDim.x) {{ {decode} {work} }}", "5, 32"),
        ]))
        self.recent += outputs

    def boundary(self):
        rng, a = self.rng, self.source()
        size, at = rng.choice([("ny", lambda wall: f"{a}[AT({wall.replace('N', 'nx')}, s, k)]"),
                               ("nx", lambda wall: f"{a}[AT(s, {wall.replace('N', 'ny')}, k)]")])
        low, high = rng.choice([("1.5f", "t"), (at("1"), at("N - 2")), (at("N - 2"), at("1"))])
        self.add(f"int s = {X}, k = blockIdx.y; if (s < {size} && nx > 3 && ny > 3) {{ {at('0')} = {low}; {at('N - 1')} = {high}; }}",
                 f"dim3(({size} + 15) / 16, nz), 16")

    def copy(self):
        source = self.source()
        target = self.rng.choice([a for a in self.arrays if a != source])
        form = self.rng.randrange(4)
        if form == 0:
            self.steps.append(f"cudaMemcpy({target}, {source}, count * sizeof(float), cudaMemcpyDeviceToDevice);")
        elif form == 1:
            self.steps.append(f"cudaMemset({target}, 0, count * sizeof(float));")
        else:
            self.add(f"unsigned n = {X}; if (n < nx * ny * nz) {target}[n] = {source}[n];", "(count + 31) / 32, 32")
        self.recent.append(target)

    def column(self):
        a, b = self.source(), self.rng.choice(self.arrays)
        self.add(f"int i = {X}, j = {Y}; if (i >= nx || j >= ny) return; float sum = 0; for (int k = 0; k < nz; k++) "
                 f"{{ sum = 0.5f * sum + 0.25f * {a}[AT(i, j, k)]; {b}[AT(i, j, k)] = sum; }}", "dim3((nx + 7) / 8, (ny + 7) / 8), dim3(8, 8)")

    def host_step(self):
        a, b = self.rng.sample(self.arrays, 2)
        self.steps.append(self.rng.choice([f"std::swap({a}, {b});", "cudaDeviceSynchronize();",
                                           f'if (t % 3 == 1) digest("{self.name} {a} early", {self.source()}, count);']))

    def text(self):
        rng = self.rng
        if rng.random() < 0.4:
            self.steps.append("{{ float *old = {0}; {0} = {1}; {1} = old; }}".format(*rng.sample(self.arrays, 2)))
        results = rng.sample(self.arrays, rng.randint(1, 2)) + self.recent[-1:]
        lines = [f"static void {self.name}({SIZES}, int steps) {{", "int count = nx * ny * nz;"]
        lines += [f"float *{a} = field(count, {n});" for n, a in enumerate(self.arrays)]
        lines += ["for (int t = 0; t < steps; t++) {", *self.steps, "}"]
        lines += [f'digest("{self.name} {a}", {a}, count);' for a in results] + [f"cudaFree({a});" for a in self.arrays]
        return "\n".join(self.kernels + lines) + "\n}\n"


def program(seed, cases, most_kernels=6):
    """Its arguments are NX NY NZ STEPS; the sizes in the source are large, so that fusing pays."""
    rng = random.Random(seed)
    made = [Case(rng, f"case{n}", most_kernels) for n in range(cases)]
    calls = "".join(f"{case.name}(nx, ny, {'nz' if case.is_3d else '1'}, steps);\n" for case in made)
    return (HEADER + "".join(case.text() for case in made) + "int main(int argc, char **argv) {\n"
            "int nx = 2048, ny = 2048, nz = 16, steps = 100;\n"
            "if (argc == 5) nx = atoi(argv[1]), ny = atoi(argv[2]), nz = atoi(argv[3]), steps = atoi(argv[4]);\n"
            + calls + "}\n")
