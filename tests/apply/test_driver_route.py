"""Capturing and replacing through the CUDA driver's interface, on the stand-in driver: graphs, and held launches."""

import fake_cuda
import yaml
from support import ROOT, main
from test_apply import Solver

APPLICATION = ROOT / "tests/apply/driver_application.c"


class Driver(Solver):
    """The tests, which gpu_apply.py also runs on a real driver."""

    def check_launches_inside_graphs(self):
        for how in ("graph", "nodes"):
            alone = self.run_program(self.application, how).stdout
            self.assertEqual(self.capture("-k", "relax", "--launch", "7", arguments=[how]).stdout, alone)
        for name in ("relax", "relax-2"):
            case = yaml.safe_load((self.folder / "my cases" / name / "case.yaml").read_text())
            self.assertEqual(case["expect"]["relaxations"], "bytes:07000000")
        self.replay("relax")

    def check_a_kernel(self):
        case = self.edit_scale()
        self.assertEqual(self.counts(*case), (12, 0, 0))
        self.assertEqual(self.counts(*case, "--require", "n > 0", arguments=["nodes", "shrink"]), (11, 1, 0))

    def check_a_sequence(self):
        case = self.fuse_step("graph")
        self.assertEqual(self.counts(case, arguments=["lookup", "peek"]), (9, 0, 0))
        self.assertEqual(self.counts(case, arguments=["graph"]), (12, 0, 0))
        return case

    def check_a_changing_value_of_unknown_type(self):
        runs, checks, declined = self.counts(self.fuse_step("vary"), arguments=["vary"])
        self.assertEqual((runs + checks, declined), (12, 0))
        self.assertLessEqual(checks, 2)


class StandIn(fake_cuda.FakeCudaTest, Driver):
    BUILD = ["cc", APPLICATION, f"-L{fake_cuda.LIBRARIES}", "-lcuda", "-ldl"]


class Graphs(StandIn):
    def test_launches_inside_graphs(self):
        self.check_launches_inside_graphs()

    def test_a_sequence_and_what_is_held_at_the_end(self):
        case = self.check_a_sequence()
        for ending in ("vanish", "idle"):
            self.apply(case, arguments=[ending])
            self.assertEqual(
                [line.split()[1] for line in self.calls() if line.startswith("launch ")][-2:],
                ["_Z5fusedifPfS_", "scale"],
            )


if __name__ == "__main__":
    main()
