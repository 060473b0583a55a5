"""A few random kernels against the same code on the host."""

from random_kernels import RandomKernelTest
from support import main


class Quick(RandomKernelTest):
    def test_as_a_cpu_runs_them(self):
        self.compare(range(1, 4), [{}])

    def test_in_plain_opencl(self):
        self.compare(range(9, 10), [{"LATHE_PLAIN_OPENCL": "1"}])


main()
