"""The back ends' suite on a GPU: through the CUDA driver with each timer, and through its OpenCL driver."""

from support import BUILD, ROOT, LatheTest, main


class Backends(LatheTest):
    def run_suite(self, *args, env=None):
        (self.folder / "tests").symlink_to(ROOT / "tests")
        self.run_program(BUILD / "tests/device_test_queues", *args, env=env)
        return self.run_program(BUILD / "tests/device_test_backend", *args, env=env).stdout

    def test_cuda(self):
        self.assertIn("route cuda", self.run_suite("cuda"))

    def test_cuda_timed_by_events(self):
        self.assertIn("route cuda", self.run_suite("cuda", env={"LATHE_TIMER": "events"}))

    def test_opencl(self):
        self.assertRegex(self.run_suite(), "NVIDIA.*route opencl")


if __name__ == "__main__":
    main(needs_gpu=True)
