"""The back ends' suite on a GPU: through the CUDA driver with each timer, and through its OpenCL driver."""

from support import BUILD, ROOT, LatheTest, main

STEPS = """
__global__ void spin(int *y, int microseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
    y[0] = 1;
}

void spin_twice(int *y) {
    spin<<<1, 1>>>(y, 150);
    spin<<<1, 1>>>(y, 150);
}
"""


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

    def test_a_host_functions_kernels_count_for_its_step(self):
        self.write("steps.cu", STEPS)
        self.write("steps.yaml", """source: steps.cu
args: {y: 'out:1'}
samples: 20
launches:
  - {kernel: spin, block: 1, grid: 1, args: {microseconds: 100}}
  - {host: 'steps.cu:spin_twice'}
  - {kernel: spin, block: 1, grid: 1, args: {microseconds: 200}}
""")
        for timer in ("", "events"):
            steps = self.lathe_json("run", "steps.yaml", env={"LATHE_TIMER": timer})["launches"]
            self.assertEqual([round(step["median_ns"] / 100e3) for step in steps], [1, 3, 2], steps)


if __name__ == "__main__":
    main(needs_gpu=True)
