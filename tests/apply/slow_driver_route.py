"""More of test_driver_route.py."""

from support import main
from test_driver_route import StandIn


class Kernels(StandIn):
    def test_a_changing_value_of_unknown_type(self):
        self.check_a_changing_value_of_unknown_type()

    def test_without_cupti_a_kernel_that_was_loaded_as_ptx_is_left_alone(self):
        has_a_subscriber = {"FAKE_CUDA_FAIL": "cuptiSubscribe=39"}
        self.assertEqual(self.counts(*self.edit_scale(), env=has_a_subscriber), (0, 0, 0))
        self.assertIn("a profiler holds CUPTI", self.done.stderr)

    def test_a_variable_is_copied_back_only_while_no_other_stream_runs(self):
        self.assertEqual(self.counts(self.fuse_step(), arguments=["sides"]), (8, 0, 4))
        self.assertIn("other streams might write", self.row["problem"])

    def test_no_launch_is_held_past_a_function_that_is_not_wrapped(self):
        case = self.fuse_step()
        later = self.write(
            "later.c", "int cuFunctionOfLaterDriver(void); int f(void) { return cuFunctionOfLaterDriver(); }"
        )
        self.application = self.folder / "later"
        self.run_program(*self.BUILD[:1], later, *self.BUILD[1:], "-o", self.application)

        self.assertEqual(self.counts(case), (0, 0, 0))
        self.assertIn("links cuFunctionOfLaterDriver", self.done.stderr)

    def test_a_kernel(self):
        self.check_a_kernel()


if __name__ == "__main__":
    main()
