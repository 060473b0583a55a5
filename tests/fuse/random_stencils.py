"""Seeded random stencil programs, all of whose time loops can run as passes of many steps.

The arguments are the three sizes and the number of steps. Each case prints a digest of all its arrays, padding included.
"""

import itertools
import random

HEAD = """#include <cstdio>
#include <cstdlib>

template <class T>
static T *new_array(int count, unsigned seed) {
    T *host = (T *)malloc(count * sizeof(T)), *device;
    for (int i = 0; i < count; i++)
        host[i] = (T)((i + seed * 7919u) * 2654435761u >> 20) / 4096;
    cudaMalloc(&device, count * sizeof(T));
    cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyHostToDevice);
    free(host);
    return device;
}

static void show(const char *name, const void *device, size_t bytes) {
    unsigned *host = (unsigned *)malloc(bytes), digest = 0;
    cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < bytes / 4; i++)
        digest = digest * 31 + host[i];
    printf("%s %08x\\n", name, digest);
    free(host);
}
"""
SIZES = "int nx, int ny, int nz"
BOUNDARIES = ["fixed", "clamped", "mirrored", "periodic", "modulo", "zero", "ghost copy", "ghost periodic", "mixed"]
SCHEMES = ["swap", "leapfrog", "three", "coupled", "copy kernel", "memcpy", "two calls"]
FACTORS = ["", "", "k[c] * ", "damping[{axis}] * ", "gain * "]


class Case:
    """What `wishes` leaves open is drawn: radius, real, factor (of a stencil), is_box, has_two_products, has_output."""

    def __init__(self, rng, number, rank, boundary, scheme, **wishes):
        self.rng, self.name, self.rank, self.wishes = rng, f"case{number}", rank, wishes
        self.axes = "xyz"[:rank]
        self.real = self.draw("real", ["float", "float", "double"])
        self.boundary, self.scheme = boundary, scheme
        kinds = BOUNDARIES[:6]
        self.boundaries = {axis: rng.choice(kinds) if boundary == "mixed" else boundary for axis in self.axes}

        # The halo of two steps must leave room in a tile.
        radii = [1, 1, 2, 3, 4] if rank == 2 else [1, 1, 2]
        if boundary.startswith("ghost"):
            radii = [1, 1, 2] if rank == 2 else [1]
        if scheme in ("coupled", "two calls", "copy kernel") and (rank == 3 or boundary.startswith("ghost")):
            radii = [1]
        self.radius = self.draw("radius", radii)

        self.is_flat = rank == 2 and rng.random() < 0.25
        self.pitch = "nx" if self.is_flat or rng.random() < 0.6 else "(nx + 3)"
        self.kernels, self.launches = [], []

    def draw(self, name, choices):
        return self.wishes.get(name, self.rng.choice(choices))

    def index(self, x, y, z="z"):
        return f"({y}) * {self.pitch} + {x}" if self.rank == 2 else f"(({z}) * ny + {y}) * {self.pitch} + {x}"

    def coordinate(self, axis, offset):
        moved, size = f"{axis} + {offset}", f"n{axis}"
        boundary = self.boundaries[axis]
        if offset == 0:
            return axis
        if boundary == "clamped":
            return f"max({moved}, 0)" if offset < 0 else f"min({moved}, {size} - 1)"
        if boundary == "mirrored":
            low, high = f"-({moved})", f"2 * {size} - 2 - ({moved})"
            return f"({moved} < 0 ? {low} : {moved})" if offset < 0 else f"({moved} >= {size} ? {high} : {moved})"
        if boundary == "periodic":
            if offset < 0:
                return f"({moved} < 0 ? {moved} + {size} : {moved})"
            return f"({moved} >= {size} ? {moved} - {size} : {moved})"
        return f"({moved} + {size}) % {size}" if boundary == "modulo" else moved

    def load(self, array, offset):
        element = f"{array}[{self.index(*map(self.coordinate, self.axes, offset))}]"
        guarded = [(a, d) for a, d in zip(self.axes, offset) if d and self.boundaries[a] == "zero"]
        tests = [f"{a} + {d} >= 0" if d < 0 else f"{a} + {d} < n{a}" for a, d in guarded]
        return f"({' && '.join(tests)} ? {element} : 0)" if tests else element

    def offsets(self):
        """A star, or some points of a box; either may be lopsided."""
        span = range(-self.radius, self.radius + 1)
        box = list(itertools.product(span, repeat=self.rank))
        star = [offset for offset in box if sum(map(bool, offset)) <= 1]
        chosen = box if self.draw("is_box", [False, False, True]) else star
        farthest = self.rng.choice([offset for offset in chosen if max(map(abs, offset)) == self.radius])
        return sorted({farthest, *self.rng.sample(chosen, min(len(chosen), self.rng.choice([2, 6, 8])))})

    def stencil(self, array):
        offsets = self.offsets()
        if self.draw("has_two_products", [False, False, False, "factor" not in self.wishes]):  # only one is contracted
            own = self.load(array, (0,) * self.rank)
            return f"(gain * {own} + rate * ({' + '.join(self.load(array, offset) for offset in offsets)}))"

        weights = [f"{self.rng.uniform(0.2, 0.9) / len(offsets):.4f}f" for _ in offsets]
        total = " + ".join(f"{weight} * {self.load(array, offset)}" for weight, offset in zip(weights, offsets))
        factor = self.draw("factor", FACTORS).format(axis=self.rng.choice(self.axes))
        return f"{factor}({total})"

    def add_kernel(self, parameters, body, shape, arguments):
        name = f"{self.name}_kernel{len(self.kernels)}"
        self.kernels.append(f"__global__ void {name}({parameters}, {SIZES}) {{\n    {body}\n}}\n")
        self.launches.append(f"{name}<<<{shape}>>>({arguments}, nx, ny, nz);")

    def add_sweep(self, target, source, other, value):
        margins = {a: self.radius * kind.startswith(("fixed", "ghost")) for a, kind in self.boundaries.items()}
        if self.is_flat:
            start = (
                "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i >= nx * ny) return; int x = i % nx, y = i / nx;"
            )
            shape = "(nx * ny + 63) / 64, 64"
        else:
            start = "int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 4 + threadIdx.y, z = blockIdx.z;"
            shape = "dim3((nx + 15) / 16, (ny + 3) / 4, nz), dim3(16, 4)"

        inside = " && ".join(f"{axis} >= {margin} && {axis} < n{axis} - {margin}" for axis, margin in margins.items())
        guard = self.rng.choice([f"if (!({inside})) return;", f"if ({inside})"])
        store = self.rng.choice(["out[c] = {};"] * 3 + ["if (k[c] > 0.1f) out[c] = {};"]).format(value)
        body = f"{start} int c = {self.index('x', 'y')};\n    {guard} {{ {store} }}"
        inputs = ", ".join(f"const {self.real} *{name}" for name in ("in", "old", "k", "damping"))
        gain = self.rng.choice(["0.45f", "0.5f / (1 + t % 3)"])
        arguments = f"{target}, {source}, {other}, k, damping, 0.5f / (8 + nx % 2), {gain}"
        self.add_kernel(f"{self.real} *out, {inputs}, float rate, float gain", body, shape, arguments)
        if self.boundary.startswith("ghost"):
            self.add_ghosts(target)

    def add_ghosts(self, target):
        for axis in self.axes:
            first, second = [*(other for other in self.axes if other != axis), "z"][:2]

            def at(place, axis=axis):
                return f"out[{self.index(*(place if each == axis else each for each in self.axes))}]"

            copies = ""
            for layer in range(self.radius):
                near = 2 * self.radius - 1 - layer
                low, high = str(near), f"n{axis} - {near + 1}"
                if self.boundary == "ghost periodic":
                    low, high = f"n{axis} - {2 * self.radius - layer}", str(near)
                copies += f"{at(str(layer))} = {at(low)}; {at(f'n{axis} - {layer + 1}')} = {at(high)}; "

            place = f"int {first} = blockIdx.x * 32 + threadIdx.x, {second} = blockIdx.y;"
            body = f"{place}\n    if ({first} < n{first}) {{ {copies}}}"
            self.add_kernel(f"{self.real} *out", body, f"dim3((n{first} + 31) / 32, n{second}), 32", target)

    def add_step(self):
        turn = f"{{ {self.real} *first = a; a = b; b = %s; }}"
        if self.scheme == "leapfrog":
            self.add_sweep("b", "a", "k", f"{self.stencil('in')} - 0.5f * out[c]")
        elif self.scheme == "three":
            self.add_sweep("c", "b", "a", f"{self.stencil('in')} - 0.5f * old[c]")
        elif self.scheme == "coupled":
            self.add_sweep("b", "a", "c", f"0.5f * out[c] + {self.stencil('in')} * old[c]")
            self.add_sweep("a", "b", "c", f"0.5f * out[c] - {self.stencil('in')}")
        else:
            self.add_sweep("b", "a", "k", self.stencil("in"))

        if self.rng.random() < 0.3:
            self.add_kernel(
                f"{self.real} *out, int at_x, int at_y, int at_z, float strength",
                f"out[{self.index('at_x', 'at_y', 'at_z')}] += strength;",
                "1, 1",
                "b, nx / 2, ny / 3, nz / 2, 0.01f * t",
            )
        if self.scheme == "copy kernel":
            self.add_sweep("a", "b", "k", "in[c]")
        elif self.scheme == "two calls":
            self.add_sweep("a", "b", "k", self.stencil("in"))
        elif self.scheme == "memcpy":
            self.launches.append("cudaMemcpy(a, b, count * sizeof *a, cudaMemcpyDeviceToDevice);")
        elif self.scheme != "coupled":
            self.launches.append(turn % ("c; c = first" if self.scheme == "three" else "first"))

    def text(self, has_interruptions):
        self.add_step()
        if self.rng.random() < 0.3:
            self.launches.insert(self.rng.randint(0, len(self.launches)), "cudaDeviceSynchronize();")
        if has_interruptions and self.draw("has_output", [False, False, False, True, True]):
            output = 'if (t % 11 == 10) show("output", a, count * sizeof *a);'
            self.launches.insert(self.rng.randint(0, len(self.launches)), output)

        if has_interruptions and self.rng.random() < 0.3:
            self.add_kernel(f"{self.real} *out", "out[threadIdx.x] *= 0.5f;", "1, 8", "a")
            self.launches[-1] = f"if (t % 13 == 12) {self.launches[-1]}"

        arrays = ", ".join(f"*{name} = new_array<{self.real}>(count, {i})" for i, name in enumerate("abck"))
        lines = [
            f"/* {self.boundary}, {self.scheme} */",
            f"static void {self.name}({SIZES}, int steps) {{",
            f"int count = {self.pitch} * ny * nz;",
            f"{self.real} {arrays}, *damping = new_array<{self.real}>(nx + ny + nz, 9);",
            "for (int t = 0; t < steps; t++) {",
            *self.launches,
            "}",
            *(f'show("{self.name} {name}", {name}, count * sizeof *a);' for name in "abc"),
        ]
        return "".join(self.kernels) + "\n    ".join(lines) + "\n}\n"


def program(seed, count, rank=2, has_interruptions=True, **wishes):
    """Consecutive seeds go through all boundaries and schemes, unless those are wished for too."""
    rng = random.Random(seed)
    cases = []
    for n in range(seed * count, (seed + 1) * count):
        in_turn = {"boundary": BOUNDARIES[n % len(BOUNDARIES)], "scheme": SCHEMES[n % len(SCHEMES)]}
        cases.append(Case(rng, n, rank, **(in_turn | wishes)))

    calls = "".join(f"    {case.name}(nx, ny, {'nz' if rank == 3 else '1'}, steps);\n" for case in cases)
    main = (
        "int main(int argc, char **argv) {\n"
        "    int nx = atoi(argv[1]), ny = atoi(argv[2]), nz = atoi(argv[3]), steps = atoi(argv[4]);\n"
        f"{calls}}}\n"
    )
    return "\n".join([HEAD, *(case.text(has_interruptions) for case in cases), main])
