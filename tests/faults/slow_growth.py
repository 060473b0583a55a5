"""Inputs far larger than usual are served under the caps of test_limits.py."""

import json

from support import main
from test_limits import ARGS, CASE, FORMATS, KERNEL, PLAN, PTX, SUITE, LimitTest, lines, npy, ptx_kernel, with_value

RUN = "run in.yaml -n1"


def result(count):
    return json.dumps({"lathe": 1, "status": "ok", "time": {"samples_ns": [1000 + i % 97 for i in range(count)]}})


def suite_result(count):
    sample = json.loads((FORMATS / "suite-result.json").read_text())
    return json.dumps({**sample, "sizes": [{**sample["sizes"][0], "size": {"n": 1000 + i}} for i in range(count)]})


def recording(count):
    return json.dumps({"schema_version": "1.0.0", "metadata": {"timeunit": "Microseconds"}, "results": [
        {"configuration": {"a": i % 100, "b": i // 100}, "invalidity": "correct", "correctness": 1, "times": {"runtimes": [1.0 + i % 89]}}
        for i in range(count)]})


# The command, the file named in.* for a size, and that size.
SERVED = {
    "list": (RUN, lambda n: with_value(f"[{lines('{i}', n, ',')}]"), 300000),
    "rows": (RUN, lambda n: CASE + "args:\n  y:\n" + lines("  - [{i}, 1]", n), 100000),
    "lets": (RUN, lambda n: CASE + ARGS + "let:\n" + lines("  v{i}: {i}", n), 50000),
    "buffers": (RUN, lambda n: CASE + ARGS + "launches:\n" + lines("- {{kernel: k, args: {{y: 'zeros:1'}}}}", n), 1000),
    "launches": (RUN, lambda n: CASE + ARGS + "launches:\n" + lines("- kernel: k", n), 10000),
    "parameters": (RUN, lambda n: CASE + ARGS + "let:\n" + lines("  v{i}: {i}", n) + "\nparameters:\n" + lines("  v{i}: {{type: i32}}", n), 5000),
    "macros": (RUN, lambda n: CASE + ARGS + "defines:\n" + lines("  M{i}: {i}", n), 2000),
    "conditions": (RUN, lambda n: CASE + ARGS + "require:\n" + lines("- device.sms + {i} > 0", n), 20000),
    "mask": (RUN, lambda n: with_value(f"zeros:{n}") + "check: {y: 'y[i] == 0'}", 1000000),
    "samples": ("run in.yaml", lambda n: CASE + ARGS + f"samples: {n}", 20000),
    "npy": ("run k.cl -b1 -g1 -n1 -a y=in.npy", lambda n: npy(f"{{'descr': '>f4', 'fortran_order': True, 'shape': (2, {n})}}", bytes(8 * n)), 10**7),
    "source": ("run in.cl -b1 -g1 -n1 -a y=zeros:1", lambda n: lines("#define M{i} \"{i}\" // #include X{i}", n) + "\n" + KERNEL, 100000),
    "ptx lines": ("inspect in.ptx --arch compute_90", lambda n: ptx_kernel(lines("L{i}: add.s32 %r1, %r1, {i};", n)), 300000),
    "ptx kernels": ("inspect in.ptx --arch compute_90", lambda n: PTX + lines(".global .u32 g{i};\n.visible .entry k{i}() {{ ret; }}", n), 30000),
    "results": ("compare in.json in.json", result, 1000000),
    "suite": ("bench in.yaml --list-kernels", lambda n: SUITE + f"sizes: [{lines('{next}', n, ',')}]\nkernels:\n" + lines("- {{name: k{i}}}", n), 400),
    "plot": ("plot in.json -o out.svg", suite_result, 1000),
    "recording": ("tune --replay in.json --strategy exhaustive", recording, 50000),
    "logga": ("logga in.txt", lambda n: f"problemSize = {n}\npopulationSize = 20\nmaxNumberOfGenerations = 3\n", 256),
}


class Growth(LimitTest):
    def test_each(self):
        for name, (command, make, size) in SERVED.items():
            with self.subTest(name):
                done = self.run_capped(command, make(size))
                self.assertEqual(done.returncode, 0, done.stderr[:500])


if __name__ == "__main__":
    main()
