"""What the tests of `lathe fuse` share: fusing a program, and comparing it with the original bit for bit."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import random_programs
from support import BIN, ROOT, LatheTest

EXAMPLES = ROOT / "examples" / "fuse"
PROGRAMS = ROOT / "tests" / "fuse" / "programs"
EMULATOR = ROOT / "tests" / "fuse" / "emulator"
LATHE_CC = [BIN / "lathe", "cc"]
LAUNCH = re.compile(r"([\w:]+(?:<[^<>;]*>)?)\s*<<<(.*?)>>>", re.S)
EMULATED_LAUNCH = r"emulator::launch([&](auto... all) { \1(all...); }, \2)"
# After a swap that only some steps make, two pointers are the same in the other steps.
MAY_BE_ONE_ARRAY = re.compile(r"hold: (are_apart|\(const void \*\)\S+ !=).*\bcase\d")
# With an inside and ragged edges; below one block; and a single point.
SIZES = [(71, 21, 5, 7), (7, 5, 2, 3), (1, 1, 1, 2)]


class FuseTest(LatheTest):
    """Programs run in the emulator, unless a subclass names a compiler."""

    compiler = None
    build_flags = ()
    contraction = "-fmad=false"
    plan = "kernels"

    def fuse(self, *args, **settings):
        return self.lathe("fuse", *args, **settings).stdout

    def build(self, name, source):
        passes = f"-DLATHE_WITH_PASSES={int(self.plan == 'passes')}"
        if self.compiler:
            self.run_program(*self.compiler, self.contraction, passes, "-I", PROGRAMS, "-o", name, source)
        else:
            self.write(f"{name}.cpp", LAUNCH.sub(EMULATED_LAUNCH, (self.folder / source).read_text()))
            self.run_program("c++", "-std=c++17", "-w", "-ffp-contract=off", "-I", EMULATOR, "-I", (self.folder / source).parent,
                             passes, "-I", PROGRAMS, *self.build_flags, "-include", "cuda_runtime.h", "-o", name, f"{name}.cpp")
        return self.folder / name

    def results(self, program, arguments, launcher=(), **env):
        done = self.run_program(*launcher, program, *arguments, env={"LATHE_FUSE_TRACE": "1", "LATHE_FUSE_PLAN": self.plan, **env})
        return [line for line in done.stdout.splitlines() if not line.startswith("time:")], done.stderr

    def assert_same_results(self, original, fused, runs, launcher=()):
        """The first run must take the fused path throughout."""
        with ThreadPoolExecutor() as pool:
            before, after = pool.map(self.build, ("original", "fused"), (original, fused))
        for arguments in runs:
            expected, _ = self.results(before, arguments)
            self.assertTrue(expected)
            for order in [{}] if self.compiler else [{}, {"BACKWARDS": "1"}]:
                found, messages = self.results(after, arguments, launcher, **order)
                self.assertEqual(found, expected, f"with {arguments} {order}")
                if arguments is runs[0]:
                    self.assertEqual([line for line in messages.splitlines() if not MAY_BE_ONE_ARRAY.search(line)
                                      and not line.startswith("[CHOICE]")], [])
                    self.assertEqual("in passes of" in messages, self.plan == "passes")

    def check_patterns(self, name, runs):
        source = PROGRAMS / f"{name}.cu"
        report = self.fuse(source)
        for line in re.findall(r"report: ([^\n*]*[^\s*])", source.read_text().partition("*/")[2]):
            self.assertIn(line, report)
        self.assertNotIn("not-expressible", report)
        self.assert_same_results(source, f"{name}.new.cu", runs)

    def restyle(self, plan, seed):
        """The styles are chosen for a GPU's speed; a test wants them all."""
        rng = random.Random(seed)
        text = re.sub(r"rows: \d+(?=\s+tiles)", lambda _: f"rows: {rng.choice([1, 1, 2])}", plan.read_text())
        plan.write_text(re.sub(r"tiles: false", lambda _: f"tiles: {rng.choice(['false', 'true'])}", text))

    def check_random_program(self, seed, cases, sizes=None, launcher=()):
        self.write("random.cu", random_programs.program(seed, cases))
        # The Roofline model thinks recomputation free, and so fuses all that is legal.
        self.write("search.txt", f"fitnessFunction = {0 if seed % 2 else 3}\n")
        self.fuse("random.cu", "--until", "search", "--parameters", "search.txt")
        self.restyle(self.folder / "random.fuse" / "plan.yaml", seed)
        report = self.fuse("random.cu", "--from", "code")
        self.assertIn("fused_1", report)
        self.assertNotIn("not-expressible", report)
        self.assert_same_results("random.cu", "random.new.cu", sizes or SIZES, launcher)
