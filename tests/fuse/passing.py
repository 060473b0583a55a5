"""What the tests of passes of many steps share: random stencil programs, in tiles of the usual or of random shapes."""

import random
import re

import random_stencils
from fusing import PROGRAMS, FuseTest

# Between them these have every boundary and scheme, the widest stencils, coefficient arrays and output.
PLANES = {
    "fixed_coupled_radius_4": dict(boundary="fixed", scheme="coupled", radius=4, factor="k[c] * ", has_output=True),
    "clamped_box": dict(boundary="clamped", scheme="three", radius=2, is_box=True, real="double"),
    "mirrored": dict(boundary="mirrored", scheme="leapfrog", radius=3, is_box=False, factor="damping[{axis}] * "),
    "periodic": dict(boundary="periodic", scheme="two calls", radius=1, factor="gain * "),
    "modulo": dict(boundary="modulo", scheme="memcpy", radius=2, has_two_products=True),
    "zero": dict(boundary="zero", scheme="copy kernel", radius=1),
    "wide_ghosts": dict(boundary="ghost copy", scheme="swap", radius=2),
    "periodic_ghosts": dict(boundary="ghost periodic", scheme="leapfrog", radius=1, has_output=True),
}
VOLUMES = {
    "fixed_radius_4": dict(boundary="fixed", scheme="swap", radius=4, is_box=False, real="float"),
    "periodic_coupled": dict(boundary="periodic", scheme="coupled", radius=1, factor="k[c] * ", has_output=True),
    "clamped_box": dict(boundary="clamped", scheme="three", radius=1, is_box=True),
    "ghosts": dict(boundary="ghost copy", scheme="swap", radius=1, real="float", has_two_products=True),
    "mixed": dict(boundary="mixed", scheme="leapfrog", radius=2, is_box=False),
}
# The smallest kernels, which OpenCL builds soonest.
SMALL_PASSES = {
    2: "{steps: 2, warps: 1, blocks: 8, columns: 2, rows: 1, edge_columns: 2, edge_rows: 1}",
    3: "{steps: 2, warps: 12, blocks: 1, columns: 1, rows: 2, edge_columns: 1, edge_rows: 2}",
}


def random_pass(rng, rank):
    columns = rng.choice([1, 2, 4] if rank == 2 else [1, 2])
    warps, rows = (1, [1]) if rank == 2 else (rng.choice([5, 8, 12]), [2, 3, 4])
    return (
        f"{{steps: {rng.choice([2, 3, 5] if rank == 2 else [2, 3])}, warps: {warps}, blocks: 1, columns: {columns}, "
        f"rows: {rng.choice(rows)}, edge_columns: {rng.choice([1, 2])}, edge_rows: {rng.choice(rows)}}}"
    )


class PassesTest(FuseTest):
    plan = "passes"

    def set_passes(self, name, *passes, code=0):
        """Writes the code of a program with one time loop again, after an edit of its plan."""
        plan = self.folder / f"{name}.fuse" / "plan.yaml"
        text, count = re.subn(r"  passes:.*\n(  [- ] .*\n)*", f"  passes: [{', '.join(passes)}]\n", plan.read_text())
        self.assertEqual(count, 1, text)
        plan.write_text(text)
        return self.lathe("fuse", f"{name}.cu", "--from", "code", code=code)

    def check_random_stencils(self, seed, count, rank, steps, sizes, **wishes):
        self.write("stencils.cu", random_stencils.program(seed, count, rank, **wishes))
        report = self.fuse("stencils.cu", *(["--steps", steps] if steps else []))
        self.assertEqual(report.count("of the loop become 1 pass"), count, report)
        self.assert_same_results("stencils.cu", "stencils.new.cu", sizes)

    def check_shaped_stencil(self, seed, rank, sizes, shape=None, **wishes):
        """With no shape, it takes the first random one that can be built."""
        self.write("stencils.cu", random_stencils.program(seed, 1, rank, **wishes))
        self.assertIn("become 1 pass", self.fuse("stencils.cu", "--until", "search", "--steps", 3))

        rng = random.Random(seed)
        for attempt in [shape] if shape else [*(random_pass(rng, rank) for _ in range(4)), SMALL_PASSES[rank]]:
            done = self.set_passes("stencils", attempt, code=None)
            if "cannot be built" not in done.stderr:
                break
        self.assertIn("become 1 pass", done.stdout, done.stderr)
        self.assert_same_results("stencils.cu", "stencils.new.cu", sizes)

    def assert_stays_on_chip(self, arguments):
        self.assertIn("on the chip", self.results(self.folder / "fused", arguments)[1])

    def check_interrupted_loops(self, sizes, *options):
        report = self.fuse(PROGRAMS / "interrupted_loops.cu", *options)
        self.assertEqual(report.count("of the loop become 1 pass"), 5, report)
        self.assert_same_results(PROGRAMS / "interrupted_loops.cu", "interrupted_loops.new.cu", sizes)


def with_each_kind(check, volumes=tuple(VOLUMES)):
    """Gives a class a test for each of PLANES and of these VOLUMES, which calls check(self, rank, wishes)."""

    def decorate(cls):
        for rank, kinds in ((2, PLANES), (3, {name: VOLUMES[name] for name in volumes})):
            for name, wishes in kinds.items():
                setattr(cls, f"test_{rank}d_{name}", lambda self, r=rank, w=wishes: check(self, r, w))
        return cls

    return decorate
