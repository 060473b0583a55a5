"""Random racy PTX for one warp must give what lanes in lockstep give. `FIRST COUNT` as arguments picks other seeds.

The kernels are PTX, so that no compiler comes between them and the model. Each is launched with many numbers, since its
sync points depend on them."""

import ctypes
import random
import sys
import unittest

import numpy as np
from support import BUILD, main

WORDS = 4096
LAUNCHES = 12
SHAPES = [(32, 1, 1), (64, 1, 1), (8, 4, 1), (16, 4, 1), (4, 4, 4), (12, 5, 1)]
SMALL = [1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 33, 64]
OPERATIONS = {
    "add.s32": np.add,
    "sub.s32": np.subtract,
    "mul.lo.s32": np.multiply,
    "and.b32": np.bitwise_and,
    "or.b32": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
    "min.s32": np.minimum,
    "shl.b32": np.left_shift,
    "shr.s32": np.right_shift,
    "shr.u32": lambda a, b: (a.astype(np.uint32) >> b.astype(np.uint32)).astype(np.int32),
    "div.s32": lambda a, b: (a - np.fmod(a, b)) // b,
    "rem.s32": np.fmod,
    "rem.u32": lambda a, b: (a.astype(np.uint32) % b.astype(np.uint32)).astype(np.int32),
}
TESTS = {
    "lt.s32": np.less,
    "ge.s32": np.greater_equal,
    "eq.s32": np.equal,
    "ne.s32": np.not_equal,
    "lt.u32": lambda a, b: a.astype(np.uint32) < b.astype(np.uint32),
    "gt.u32": lambda a, b: a.astype(np.uint32) > b.astype(np.uint32),
}


class Unfit(Exception):
    """These numbers lead out of bounds, or into a long loop."""


class Generator:
    """A program is a list of tuples. An operand is a number or a register's name."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.count = 0

    def assign(self, body, operation, a, b):
        self.count += 1
        body.append(("set", f"r{self.count}", operation, a, b))
        return f"r{self.count}"

    def number(self):
        return self.rng.choice(["n", "m", "n", self.rng.choice(SMALL), self.rng.choice(SMALL)])

    def expression(self, body, names, depth):
        rng = self.rng
        if not depth or rng.random() < 0.25:
            return rng.choice(names)

        a = self.expression(body, names, depth - 1)
        operation = rng.choice([*OPERATIONS, "add.s32", "add.s32", "add.s32", "mul.lo.s32", "mul.lo.s32"])
        if operation.startswith("sh"):
            return self.assign(body, operation, a, rng.randrange(1, 6))
        if operation[:3] in ("add", "sub", "or.") and rng.random() < 0.6:
            return self.assign(body, operation, a, self.expression(body, names, depth - 1))
        return self.assign(body, operation, a, self.number())

    def index(self, body, names, known):
        """Most are near an earlier one, so that lanes just meet or just miss."""
        if known and self.rng.random() < 0.7:
            offset = self.rng.choice([0, self.number(), self.rng.choice(names)])
            return self.assign(body, self.rng.choice(["add.s32", "add.s32", "sub.s32", "xor.b32"]), known[-1], offset)
        own = self.assign(body, "mul.lo.s32", "t", self.rng.choice([1, 1, 2, "n"])) if self.rng.random() < 0.6 else "x"
        return self.assign(body, "add.s32", own, self.expression(body, names, 2))

    def loop(self, body, names, known, depth):
        rng = self.rng
        step, amount, test, limit, start = rng.choice(
            [
                ("add.s32", 1, "lt.s32", self.number(), 0),
                ("add.s32", 1, "ne.s32", self.number(), 0),
                ("add.s32", -1, "ne.s32", 0, self.number()),
                ("add.s32", self.number(), "lt.u32", self.number(), rng.choice(names)),
                ("shl.b32", 1, "lt.s32", self.number(), 1),
                ("shr.s32", 1, "ne.s32", 0, self.number()),
            ]
        )
        variable = self.assign(body, "add.s32", start, 0)
        inner = self.block([*names, variable, variable, variable], known, depth - 1)
        if rng.random() < 0.4:
            inner.append(("sync",))

        inner.append(("set", variable, step, variable, amount))
        loop = ("loop", test, variable, limit, inner)
        body.append(("if", test, variable, limit, [loop]) if rng.random() < 0.6 else loop)
        return variable

    def block(self, names, known, depth):
        rng = self.rng
        body, known = [], list(known)
        for _ in range(rng.randrange(1, 4)):
            choice = rng.random()
            if depth and choice < 0.3:
                names = [*names, self.loop(body, names, known, depth)]
            elif depth and choice < 0.55:
                a, b = self.expression(body, names, 1), rng.choice([self.number(), 0, rng.choice(names)])
                body.append(("if", rng.choice(list(TESTS)), a, b, self.block(names, known, depth - 1)))
            else:
                known.append(self.index(body, names, known))
                for kind in rng.choice([["load"], ["store"], ["load", "store"]]):
                    body.append((kind, rng.choice("aab"), known[-1]))
        return body


def write_block(body, lines):
    for kind, *parts in body:
        label = f"L{len(lines)}"
        if kind == "set":
            lines.append("{1} {0}, {2}, {3};".format(*parts))
        elif kind == "sync":
            lines.append("activemask.b32 mask; bar.warp.sync mask;")
        elif kind == "if":
            lines.append("setp.{} p, {}, {}; @!p bra {label};".format(*parts[:3], label=label))
            write_block(parts[3], lines)
            lines.append(f"{label}:")
        elif kind == "loop":
            lines.append(f"{label}:")
            write_block(parts[3], lines)
            lines.append("setp.{} p, {}, {}; @p bra {label};".format(*parts[:3], label=label))
        else:
            lines.append(f"mul.wide.s32 at, {parts[1]}, 4; add.s64 at, {parts[0]}, at;")
            access = "ld.global.u32 w, [at];" if kind == "load" else "st.global.u32 [at], v; mov.u32 w, 1;"
            lines.append(f"{access} mad.lo.s32 v, v, 3, w;")


def write_kernel(generator, body, warp):
    lines = []
    write_block(body, lines)
    return f"""// Generated by Lathe for sm_70
.version 6.3
.target sm_70
.address_size 64
.visible .entry k(.param .u64 pa, .param .u64 pb, .param .u64 pout, .param .u32 pn, .param .u32 pm) {{
.reg .b64 a, b, out, at; .reg .b32 n, m, x, y, t, v, w, mask, r<{generator.count + 1}>; .reg .pred p;
ld.param.u64 a, [pa]; ld.param.u64 b, [pb]; ld.param.u64 out, [pout]; ld.param.u32 n, [pn]; ld.param.u32 m, [pm];
mov.u32 x, %tid.x; mov.u32 y, %tid.y; mov.u32 t, %tid.z; mov.u32 w, %ntid.y; mad.lo.s32 t, t, w, y;
mov.u32 w, %ntid.x; mad.lo.s32 t, t, w, x; mov.u32 v, t;
shr.u32 w, t, 5; setp.ne.s32 p, w, {warp}; @p ret;
{chr(10).join(lines)}
mul.wide.s32 at, t, 4; add.s64 at, out, at; st.global.u32 [at], v;
}}"""


class Warp:
    def __init__(self, shape, warp, n, m, places):
        t = np.arange(32 * warp, min(32 * warp + 32, np.prod(shape)), dtype=np.int32)
        self.registers = {
            "t": t,
            "v": t,
            "x": t % shape[0],
            "y": t // shape[0] % shape[1],
            "n": 0 * t + n,
            "m": 0 * t + m,
        }
        self.memory = np.arange(WORDS, dtype=np.int32)
        self.places = places

    def read(self, operand):
        zeros = 0 * self.registers["t"]
        return self.registers.get(operand, zeros) if isinstance(operand, str) else zeros + operand

    def write(self, name, values, active):
        self.registers[name] = np.where(active, values, self.read(name)).astype(np.int32)

    def access(self, kind, array, index, active):
        places = np.where(active, self.places[array] + self.read(index).astype(np.int64), 0)
        if places.min() < 0 or places.max() >= WORDS:
            raise Unfit
        if kind == "store":
            self.memory[places[active]] = self.read("v")[active]
        self.write("v", self.read("v") * 3 + (self.memory[places] if kind == "load" else 1), active)

    def run_loop(self, test, variable, limit, body, active):
        for _ in range(40):
            self.run(body, active)
            active = active & TESTS[test](self.read(variable), self.read(limit))
            if not active.any():
                return
        raise Unfit

    def run(self, body, active):
        for kind, *parts in body if active.any() else []:
            if kind == "set":
                self.write(parts[0], OPERATIONS[parts[1]](self.read(parts[2]), self.read(parts[3])), active)
            elif kind == "if":
                self.run(parts[3], active & TESTS[parts[0]](self.read(parts[1]), self.read(parts[2])))
            elif kind == "loop":
                self.run_loop(*parts, active)
            elif kind != "sync":
                self.access(kind, *parts, active)


class Lockstep(unittest.TestCase):
    seeds = range(13)

    def call(self, name, *arguments):
        self.assertEqual(getattr(self.runtime, name)(*arguments), 0, name)

    def allocate(self):
        address = ctypes.c_void_p()
        self.call("cudaMalloc", ctypes.byref(address), ctypes.c_size_t(4 * WORDS))
        return address.value

    def copy(self, to, source):
        self.call("cudaMemcpy", ctypes.c_void_p(to), ctypes.c_void_p(source), ctypes.c_size_t(4 * WORDS), 4)

    def setUp(self):
        self.runtime = ctypes.CDLL(str(BUILD / "lib" / "liblathe_runtime.so"))
        self.memory, self.out = self.allocate(), self.allocate()

    def launch(self, kernel, shape, n, m, places):
        memory, out = np.arange(WORDS, dtype=np.int32), np.zeros(WORDS, dtype=np.int32)
        self.copy(self.memory, memory.ctypes.data)

        pointers = [self.memory + 4 * places["a"], self.memory + 4 * places["b"], self.out]
        values = [ctypes.c_uint64(value) for value in (*pointers, n, m)]
        arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", kernel, 1, 1, 1, *shape, 0, None, arguments, None)

        self.copy(memory.ctypes.data, self.memory)
        self.copy(out.ctypes.data, self.out)
        return memory, out

    def check_seed(self, seed):
        """Returns how many launches were compared."""
        generator = Generator(seed)
        rng = generator.rng
        body = generator.block(["t", "x", "y", "n", "m"], [], 2) + generator.block(["t", "x", "n"], [], 0)
        shape = rng.choice(SHAPES)
        warp = rng.randrange((np.prod(shape) + 31) // 32)
        ptx = write_kernel(generator, body, warp)

        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        compared = 0
        for _ in range(LAUNCHES):
            n, m = rng.choice(SMALL), rng.choice(SMALL)
            places = {"a": 1024, "b": 1024 + rng.choice([0, 1, -16, 32, 64, 2000])}
            model = Warp(shape, warp, n, m, places)
            try:
                model.run(body, model.read("t") >= 0)
            except Unfit:
                continue

            # After four sets of sync points, a kernel's further ones include the earlier, which could hide a missing one.
            if compared % 4 == 0:
                self.call("cuModuleLoadData", ctypes.byref(module), ptx.encode())
                self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"k")
            memory, out = self.launch(kernel, shape, n, m, places)

            is_same = (memory == model.memory).all() and (out[model.read("t")] == model.read("v")).all()
            self.assertTrue(is_same, f"seed {seed}, block {shape}, n={n}, m={m}, {places}:\n{ptx}")
            compared += 1
        return compared

    def test_random_kernels(self):
        compared = 0
        for seed in self.seeds:
            with self.subTest(seed=seed):
                compared += self.check_seed(seed)
        self.assertGreater(compared, len(self.seeds) * LAUNCHES // 4)


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1].isdigit():
        first, count = int(sys.argv.pop(1)), int(sys.argv.pop(1))
        Lockstep.seeds = range(first, first + count)
    main()
