"""Many random kernels against the same code on the host, in every form."""

from random_kernels import RandomKernelTest
from support import BUILD, ROOT, main


class Many(RandomKernelTest):
    def test_as_a_cpu_runs_them(self):
        self.compare(range(16, 40), [{}])

    def test_in_the_other_forms(self):
        self.compare(range(5, 11), [{"LATHE_PLAIN_OPENCL": "1"}, {"LATHE_KERNEL_FORM": "steps", "COCL_OFFSETS_32BIT": "1"}])

    def test_the_written_kernels_in_the_other_forms(self):
        for form in "plain", "checked":
            self.run_program("env", "-C", ROOT, BUILD / "tests/translate_test_kernels", form)


main()
