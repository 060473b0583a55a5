"""nvcc builds the fused programs, a GPU agrees with the originals, and measurement has its say."""

import re
import shutil

from fusing import EXAMPLES, PROGRAMS, FuseTest
from support import ROOT, main, skip_file


class OnGpu(FuseTest):
    compiler = ["nvcc", "-arch=native", "-w"]

    def test_random_program(self):
        self.check_random_program(7, cases=12, sizes=[(301, 145, 9, 8), (7, 5, 2, 3)])

    def test_patterns(self):
        for name, arguments in (("idioms", (700, 450)), ("kernel_patterns", (1300, 70)), ("kernel_hazards", (100000,)),
                                ("host_hazards", (100000, 5)), ("device_only", (100000,))):
            with self.subTest(name):
                self.check_patterns(name, [arguments])

    def test_a_stored_product_is_not_contracted_into_the_next_kernel(self):
        self.contraction = "-fmad=true"
        self.write("products.cu", '#include "common.cuh"\n'
                   "#define POINT int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)\n"
                   "__global__ void product(float *c, const float *a, const float *b, int n) { POINT c[i] = a[i] * b[i]; }\n"
                   "__global__ void sum(float *a, const float *c, int n) { POINT a[i] = c[i] + a[i]; }\n"
                   "int main() { int n = 1 << 24; float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c;\n"
                   "cudaMalloc(&c, 4 * n); product<<<LINE(n)>>>(c, a, b, n); sum<<<LINE(n)>>>(a, c, n);\n"
                   'print_digest("a", a, n); }\n')
        self.assertIn("fused_1: product, sum", self.fuse("products.cu", "-I", PROGRAMS))
        self.assert_same_results("products.cu", "products.new.cu", [()])

    def test_errors_and_the_compilers_own_macros(self):
        self.check_patterns("leaving", [(100000, 0), (100000, 1)])
        self.check_patterns("compilers", [(100000,)])
        self.check_patterns("macros", [(100000,)])

    def test_measured_times_reach_the_metadata(self):
        self.fuse(EXAMPLES / "diffusion.cu", "--measure", "--args", "512 512 16 5", "--until", "metadata")
        metadata = (self.folder / "diffusion.fuse" / "metadata.yaml").read_text()
        for key in ("time_us", "registers"):
            self.assertTrue(all(float(value) > 0 for value in re.findall(rf"{key}: ([\d.]+)", metadata)), metadata)

    def test_verification_drops_a_forced_fusion_that_is_slower(self):
        text = (ROOT / "tests/formats/fuse-1/chain.cu").read_text()
        text = text.replace("2 * a[i]", "powf(a[i] + 1, powf(a[i] + 2, powf(a[i] + 3, 0.1f)))")
        self.write("chain.cu", re.sub(r"( +(first|second)<<<)", r"#pragma lathe fuse group(both)\n\1", text))
        self.fuse("chain.cu", "--until", "search")
        plan = self.folder / "chain.fuse" / "plan.yaml"
        plan.write_text(re.sub("tiles: true", "tiles: false", plan.read_text()))
        report = self.fuse("chain.cu", "--from", "code", "--verify")
        self.assertIn("bit for bit", report)
        self.assertIn("dropped", report)
        self.assertIn("#define LATHE_FUSED_1 0", (self.folder / "chain.new.cu").read_text())


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        skip_file("no nvcc")
    main(needs_gpu=True)
