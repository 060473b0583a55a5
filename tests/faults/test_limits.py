"""Inputs that are very large or very deep. Past a limit they are refused by name, and below it they are served; both
within a cap on memory and on processor time, which work that grows with the square of these sizes would pass."""

import os
import resource
import struct
import subprocess

from support import BIN, IS_SANITIZED, ROOT, LatheTest, main

FORMATS = ROOT / "tests/formats"
MOST_BYTES, MOST_SECONDS = 1 << 30, 20

KERNEL = "kernel void k(global float *y) { y[0] += 1; }\n"
CASE = "source: k.cl\nblock: 1\ngrid: 1\n"
ARGS = "args: {y: 'zeros:1'}\n"
PLAN = "run in.yaml --print-launch-config"
PTX = ".version 7.0\n.target sm_70\n.address_size 64\n"
SUITE = "lathe: 1\nsuite: s\ndimensions: [n]\ncase: {source: k.cl, block: 1, grid: 1, args: {y: 'zeros:n'}}\n"
ENDLESS = object()

if IS_SANITIZED:  # its shadow memory is past any cap of the kernel's, so it keeps one itself
    os.environ["ASAN_OPTIONS"] += f":max_allocation_size_mb={MOST_BYTES >> 20}"


def lines(pattern, count, separator="\n"):
    return separator.join(pattern.format(i=i, next=i + 1) for i in range(count))


def npy(header, data=b""):
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode() + data


def with_value(value):
    return f"{CASE}args:\n  y: '{value}'\n"


def ptx_kernel(body):
    return f"{PTX}.visible .entry k() {{\n.reg .b32 %r<2>;\n{body}\nret;\n}}\n"


# The command, what the file named in.* holds, and words of the error.
REFUSED = [
    (PLAN, ENDLESS, "larger than the limit"),
    (PLAN, lambda: "args: " + "[" * 10**6, "64 levels"),
    (PLAN, lambda: "a0: &a0 x\n" + lines("a{next}: &a{next} [[[[[[[[*a{i}]]]]]]]]", 1000), "64 levels"),
    (PLAN, lambda: "a0: &a0 x\n" + lines("a{next}: &a{next} [*a{i}, *a{i}]", 50), "million values"),
    (PLAN, lambda: f"a: &a {'x' * 10**6}\nb: [{'*a,' * 10**5}]", "16 MiB"),
    (PLAN, lambda: "a: &a [" + "y," * 1000 + "]\nb: [" + "*a," * 1000, "million values"),
    (PLAN, lambda: f"{{{'k' * 200}: " * 60 + "[" + "y," * 2 * 10**5 + "]" + "}" * 60, "unknown key"),
    (PLAN, lambda: with_value("zeros:" + "(" * 30000), "200 levels"),
    (PLAN, lambda: with_value("zeros:" + "1?" * 30000), "200 levels"),
    (PLAN, lambda: with_value("zeros:" + "1+" * 10**6), "64 KiB"),
    (PLAN, lambda: with_value("zeros:" + "a<" * 2 * 10**5), "64 KiB"),
    (PLAN, lambda: with_value("[" * 10**6 + "]" * 10**6), "8 deep"),
    (PLAN, lambda: with_value("zeros:[" + "1," * 10**5 + "]"), "8 axes"),
    (PLAN, lambda: with_value("zeros:[1<<40,1<<40]"), "more than any device"),
    (PLAN, lambda: with_value("zeros:v0") + "let:\n" + lines("  v{i}: v{next}", 10**4), "100 deep"),
    (PLAN, lambda: with_value("@v0") + "let:\n" + lines("  v{i}: '@v{next}'", 3 * 10**4), "100 deep"),
    (PLAN, lambda: CASE + ARGS + "repeat: 1e9", "a million"),
    ("run k.cl -b1 -g1 -a y=in.bin --print-launch-config", ENDLESS, "too little memory"),
    ("run k.cl -b1 -g1 -a y=in.npy", lambda: npy("{'descr': '<f4', 'fortran_order': True, 'shape': (1099511627776,)}"), "bytes follow it"),
    ("run k.cl -b1 -g1 -a y=in.npy", lambda: npy(" " * 10**7), "64 KiB"),
    ("run k.cl -b1 -g1 --definitions-file in.txt", ENDLESS, "larger than the limit"),
    ("run in.cl -b1 -g1", ENDLESS, "larger than the limit"),
    ("inspect in.cubin --arch sm_90", ENDLESS, "limit"),
    ("inspect in.ptx --arch compute_90", lambda: ptx_kernel("{" * 10**6), "100 deep"),
    ("inspect in.ptx --arch compute_90", lambda: PTX + ".global .u32 x = " + "(" * 10**6, "100 deep"),
    ("inspect in.ptx --arch compute_90", lambda: PTX + ".global .u32 x[1] = " + "{" * 10**6, "braces"),
    ("compare in.json in.json", ENDLESS, "too little memory"),
    ("compare in.json in.json", lambda: "[" * 10**6, "depth"),
    ("plot in.json", ENDLESS, "limit"),
    ("plot in.json", lambda: '{"a":' * 10**6, "depth"),
    ("bench in.yaml --list-kernels", lambda: SUITE + "sizes: [1]\nkernels:\n" + lines("- {{name: k{i}}}", 10**4), "400"),
    ("bench in.yaml --list-kernels", lambda: SUITE + f"kernels: [{{name: k}}]\nsizes: [{lines('{next}', 10**5, ',')}]", "1000"),
    ("tune in.json", ENDLESS, "too little memory"),
    ("tune in.yaml", lambda: CASE + ARGS + "tune: {params: {A: 1..1000000000000}}", "65536"),
    ("tune in.yaml", lambda: CASE + ARGS + "tune:\n  params:\n" + lines("    P{i}: [1]", 10**4), "64"),
    ("tune in.json", lambda: (FORMATS / "tune-t1.json").read_text().replace("range(5, 8)", "range(10**12)"), "65536"),
    ("tune in.json", lambda: (FORMATS / "tune-t1.json").read_text().replace("range(5, 8)", "(" * 30000), "100 levels"),
    ("tune k.cl -a y=zeros:1 -b B -g1 --param B=1,2 --log in.jsonl", ENDLESS, "ordinary file"),
    ("explain in.ptx -b1 -g1", ENDLESS, "limit"),
    ("apply in.yaml -- true", ENDLESS, "limit"),
    ("task in.json k.cl", ENDLESS, "64 MiB"),
    ("task in.json k.cl", lambda: "[" * 10**6, "depth"),
    ("task in.json k.cl", lambda: '{"axes": {},', "line 1 column"),
    ("task in.py k.cl", lambda: "def get_inputs(): pass\n" + " " * (64 << 20), "64 MiB"),
    ("fuse in.cu", ENDLESS, "limit"),
    ("cc --options-file in.txt", ENDLESS, "limit"),
    ("cc --options-file in.txt", lambda: "--options-file in.txt", "16 deep"),
    ("logga in.txt", ENDLESS, "limit"),
    ("logga in.txt", lambda: "populationSize = 2000000000", "populationSize"),
    ("logga in.txt", lambda: "problemSize = 2000000000", "problemSize"),
]


def limit_resources():
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS * (10 if IS_SANITIZED else 1),) * 2)
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))


class LimitTest(LatheTest):
    def run_capped(self, command, content):
        words = command.split()
        path = self.folder / next(word[word.index("in."):] for word in words if "in." in word and "chain." not in word)
        self.write("k.cl", KERNEL)
        path.unlink(missing_ok=True)
        path.symlink_to("/dev/zero") if content is ENDLESS else self.write(path.name, content)
        argv = [BIN / "logga", *words[1:]] if words[0] == "logga" else [BIN / "lathe", *words]
        return subprocess.run(argv, cwd=self.folder, capture_output=True, text=True, errors="replace", preexec_fn=limit_resources,
                              env={**os.environ, "POCL_MAX_PTHREAD_COUNT": "2"}, timeout=600)


class Refusals(LimitTest):
    def test_each(self):
        for index, (command, make, words) in enumerate(REFUSED):
            with self.subTest(command, index=index):
                done = self.run_capped(command, make if make is ENDLESS else make())
                self.assertIn(done.returncode, (2, 3), done.stderr[:500])
                self.assertIn(words, done.stderr)


if __name__ == "__main__":
    main()
