"""More of test_driver_route.py."""

from support import main
from test_driver_route import StandIn


class Kernels(StandIn):
    def test_a_changing_value_of_unknown_type(self):
        self.check_a_changing_value_of_unknown_type()

    def test_without_cupti_the_original_runs(self):
        has_a_subscriber = {"FAKE_CUDA_FAIL": "cuptiSubscribe=39"}
        self.assertEqual(self.counts(*self.edit_scale(), env=has_a_subscriber), (0, 0, 0))
        self.assertIn("a profiler holds CUPTI", self.done.stderr)

    def test_a_kernel(self):
        self.check_a_kernel()


if __name__ == "__main__":
    main()
