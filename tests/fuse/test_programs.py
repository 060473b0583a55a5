"""Programs fuse as their comments say, and then give the same results, bit for bit."""

import re
import shutil

from fusing import EXAMPLES, LATHE_CC, PROGRAMS, FuseTest
from support import BIN, main


class Programs(FuseTest):
    def test_host_patterns(self):
        self.check_patterns("host_patterns", [(3000, 8), (3000, 1), (70, 0), (1, 5)])

    def test_kernel_patterns(self):
        self.check_patterns("kernel_patterns", [(130, 70), (3, 1)])

    def test_idioms(self):
        self.check_patterns("idioms", [(70, 45)])

    def test_host_hazards(self):
        self.check_patterns("host_hazards", [(1000, 5)])

    def test_destructors(self):
        self.check_patterns("destructors", [(1000,)])

    def test_no_launch_is_lost_when_the_host_leaves(self):
        self.check_patterns("leaving", [(1000, 0), (1000, 1)])

    def test_code_behind_a_compilers_macros(self):
        self.check_patterns("compilers", [(1000,)])
        self.build_flags = ["-D__NVCC__"]
        self.assert_same_results(PROGRAMS / "compilers.cu", "compilers.new.cu", [(1000,)])

    def test_a_project_under_usr_has_its_headers_followed(self):
        self.write("app/step.h", '#include "common.cuh"\n'
                   "inline void step(float *a, float *b, int n) { twice<<<LINE(n)>>>(b, a, n); twice<<<LINE(n)>>>(a, b, n); }\n")
        self.write("one.cu", '#include "step.h"\nvoid run(float *a, float *b) { step(a, b, 1 << 24); }\n')
        self.assertIn("fused_1", self.fuse("one.cu", "-I", PROGRAMS, "-I", f"/usr/..{self.folder}/app"))
        self.assertIn("start of step.h", (self.folder / "one.new.cu").read_text())

    def test_verification_compares_what_the_kernels_wrote(self):
        self.write("quiet.cu", '#include "common.cuh"\nint main(int argc, char **argv) {\n'
                   "int n = argc > 1 ? atoi(argv[1]) : 1 << 24; float *a, *b;\n"
                   "cudaMallocManaged(&a, 4 * n); cudaMallocManaged(&b, 4 * n); for (int i = 0; i < n; i++) a[i] = i;\n"
                   'if (argc > 2) { twice<<<LINE(n)>>>(b, a, n); twice<<<LINE(n)>>>(a, b, n); } puts("done"); }\n')
        command = ["fuse", "quiet.cu", "-I", PROGRAMS, "--verify", "--args", "100"]
        unreached = self.lathe(*command, code=2)
        self.assertIn("fused_1 stored nothing", unreached.stderr)
        self.assertNotIn("verified", unreached.stdout + unreached.stderr)

        fused = self.folder / "quiet.new.cu"
        head, line, tail = fused.read_text().partition("p.a.set(rounded_product((float)2, ")
        self.assertTrue(line)
        fused.write_text(head + line.replace("2", "3") + tail)
        wrong = self.lathe(*command, "--args", "run", "--from", "verify", code=1)
        self.assertIn("after fused_1, 'a' does not hold", wrong.stderr)

    def test_kernel_hazards(self):
        self.check_patterns("kernel_hazards", [(1000,)])

    def test_random_program(self):
        self.check_random_program(seed=3, cases=8)

    def test_reads_under_other_names_keep_an_array_stored(self):
        for reader in ("for (float *each : {b}) show(each);", "auto [first, second] = both; show(first);",
                       "auto later = [&] { show(b); }; later();", "std::vector<float *> all{b}; show(all[0]);",
                       "for (int i = 0; i < 2; i++) show(list[i]);", "kept = b; std::make_unique<Shown>();"):
            self.write("names.cu", '#include <memory>\n#include <vector>\n#include "common.cuh"\nstruct Both { float *a, *b; };\n'
                       'static void show(float *p) { print_digest("", p, 9); }\n'
                       "float *kept; struct Shown { Shown() { show(kept); } };\nint main() { int n = 1 << 24;\n"
                       "float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *list[] = {a, b}; Both both{b, a};\n"
                       f"twice<<<LINE(n)>>>(b, a, n); twice<<<LINE(n)>>>(a, b, n); show(a); {reader} }}\n")
            report = self.fuse("names.cu", "-I", PROGRAMS)
            self.assertIn("fused_1: twice, twice_2", report, reader)
            self.assertNotIn("never stored", report, reader)

    def test_a_constexpr_variable_needs_no_call_of_a_host_function(self):
        self.write("most.cu", '#include <limits>\n#include "common.cuh"\n'
                   "__global__ void cap(float *a) { constexpr int most = std::numeric_limits<short>::max(); a[THREAD] /= most; }\n"
                   "void run(float *a) { cap<<<4096, 64>>>(a); cap<<<4096, 64>>>(a); }\n")
        self.fuse("most.cu", "-I", PROGRAMS)
        self.assertIn("const int most = 32767;", (self.folder / "most.new.cu").read_text())

    def test_lines_keep_their_numbers(self):
        self.write("lines.cu", '#include <cstdio>\n#include "common.cuh"\n'
                   "__global__ void mark(float *a) { a[THREAD] = a[THREAD] * 10 + __LINE__; }\n"
                   "#define TWICE(a) mark<<<4096, 64>>>(a); \\\n mark<<<4096, 64>>>(a)\n"
                   "int main() {\n float *a, first;\n cudaMalloc(&a, 4 << 18);\n cudaMemset(a, 0, 4 << 18);\n"
                   " mark\n<<<4096, 64>>>(a);\n TWICE(\na);\n cudaMemcpy(&first, a, 4, cudaMemcpyDeviceToHost);\n"
                   ' printf("%s:%d %g\\n", __FILE__, __LINE__, first);\n}\n')
        self.assertIn("fused_1", self.fuse("lines.cu", "-I", PROGRAMS))
        self.assertEqual(self.results(self.build("fused", "lines.new.cu"), ())[0], ["lines.cu:15 333"])

    def test_a_macro_call_over_several_lines_keeps_its_line_numbers(self):
        self.write("spread.cu", '#include "common.cuh"\n#define RUN(k, ...) k<<<LINE(n)>>>(__VA_ARGS__)\n'
                   "int main(int argc, char **argv) { int n = argc > 1 ? atoi(argv[1]) : 1 << 24;\n"
                   "float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);\n"
                   'RUN(twice, b, a, n);\nRUN(twice, a, b,\n n - __LINE__);\nprint_digest("a", a, n); }\n')
        self.fuse("spread.cu", "-I", PROGRAMS)
        self.assertIn("a, b,\n n - __LINE__", (self.folder / "spread.new.cu").read_text())

    def test_a_region_that_would_not_compile_takes_no_other_with_it(self):
        self.write("fixed.cu", '#include "common.cuh"\nstruct Fixed { float *const data;\n'
                   "__device__ float at(int i) const { return data[i]; } };\n"
                   "__global__ void peek(float *out, Fixed in) { out[THREAD] = in.at(THREAD); }\n"
                   "int main() { int n = 1 << 24; float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1);\n"
                   'twice<<<LINE(n)>>>(b, a, n); peek<<<LINE(n)>>>(a, Fixed{b}); print_digest("", a, n);\n'
                   'twice<<<LINE(n)>>>(b, a, n); smooth<<<LINE(n)>>>(a, b, n); print_digest("", a, n); }\n')
        report = self.fuse("fixed.cu", "-I", PROGRAMS)
        self.assertIn("[not-expressible]: twice, peek", report)
        self.assertIn(": twice, smooth\n", report)

    def test_memory_and_launches_that_the_host_shares(self):
        def report(start, between):
            self.write("shared.cu", '#include "common.cuh"\nint main(int, char **argv) { int n = 1 << 24; cudaStream_t s = 0;\n'
                       f"float *a = new_field(n, 1, 0, 1), *b, *c = new_field(n, 3, 0, 1); {start}\n"
                       f"twice<<<LINE(n), 0, s>>>(b, a, n); {between} smooth<<<LINE(n), 0, s>>>(c, b, n);\n"
                       'print_digest("", c, n); }\n')
            return self.fuse("shared.cu", "-I", PROGRAMS)

        read = 'cudaDeviceSynchronize(); printf("%g", b[0]);'
        self.assertIn("[host-access]", report("cudaMallocHost(&b, 4 * n);", read))
        self.assertIn("[host-access]", report("cudaMallocManaged(&b, 4 * n); float &first = *b;", read.replace("b[0]", "first")))
        self.assertIn("[host-access]", report("b = (float *)malloc(4 * n);", read))
        self.assertIn("fused_1", report("cudaMallocManaged(&b, 4 * n);", "CHECK(cudaGetLastError());"))
        self.assertNotIn("copy", report("cudaMallocManaged(&b, 4 * n);", "cudaMemcpy(c, b, 4 * n, cudaMemcpyDefault);"))
        report("cudaMallocManaged(&b, 4 * n); cudaEvent_t done; cudaEventCreate(&done);", "cudaEventRecord(done);")
        self.assertIn("for the waits that stood between", (self.folder / "shared.new.cu").read_text())
        self.assertIn("never stored", report("cudaMalloc(&b, 4 * n); cudaStreamCreate(&s);", "puts(argv[1]);"))
        captured = report("cudaMalloc(&b, 4 * n); cudaStreamCreate(&s); cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);", "")
        self.assertIn("fused_1", captured)
        self.assertNotIn("never stored", captured)

    def test_thrust_vectors_and_cub(self):
        self.write("vectors.cu", '#include <cub/util_ptx.cuh>\n#include <thrust/device_vector.h>\n#include "common.cuh"\n'
                   "__global__ void lanes(float *a) { a[THREAD] = cub::LaneId(); }\n"
                   "int main() { int n = 1 << 24; thrust::device_vector<float> a(n), b(n);\n"
                   "{ thrust::device_vector<float> c(n); twice<<<LINE(n)>>>(a.data().get(), c.data().get(), n); }\n"
                   "twice<<<LINE(n)>>>(b.data().get(), a.data().get(), n);\n"
                   "twice<<<LINE(n)>>>(a.data().get(), thrust::raw_pointer_cast(b.data()), n);\n"
                   "lanes<<<2, 48>>>(a.data().get()); }\n")
        report = self.fuse("vectors.cu", "-I", PROGRAMS)
        self.assertIn("fused_1: twice, twice_2\n", report)
        self.assertIn("its destructor may use the device", report)
        self.assertIn("[call]: lanes", report)

    def test_refusals_name_their_lines(self):
        source = PROGRAMS / "refused.cu"
        report = self.fuse(source, "-I", PROGRAMS)
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if code := re.search(r"// refused: (\S+)", line):
                self.assertIn(f"refused.cu:{number}: not fused [{code.group(1)}]", report)
        self.assertIn("Nothing was fused", report)

    def test_a_program_with_nothing_to_fuse_stays_byte_for_byte(self):
        text = b"\xef\xbb\xbf__global__ void k(int *a) { *a = 1; }\r\nint main() { k<<<1, 1>>>(0); }"
        self.write("sub dir/one.cu", text)
        self.run_program(BIN / "kff", "sub dir/one.cu", "-I./include")
        self.assertEqual((self.folder / "one.new.cu").read_bytes(), text)

    def test_a_library_with_odd_names(self):
        self.write('a"b\\ &amp; <c>/two.h', "#define TWO 2\n")
        source = self.write('a"b\\ &amp; <c>/odd*.cu', '#include "two.h"\n'
                            "namespace größe { __global__ void über$(float *ä) { ä[threadIdx.x] *= TWO; } }\n"
                            "__device__ int lane() { return threadIdx.x; } __global__ void node(float *ä) { ä[lane()] += 1; }\n"
                            "void run(float *é) { größe::über$<<<1, 64>>>(é); node<<<1, 64>>>(é); }\n")
        self.assertIn("fused_1: über$, node", self.fuse(source, "--stages", "stages"))
        self.assertIn("a&quot;b\\ &amp;amp; &lt;c&gt;/odd*.cu", (self.folder / "stages" / "oeg.svg").read_text())

    def test_kernels_past_the_limits_are_left_alone(self):
        loops = "".join(f"for (int j{n} = 0; j{n} < 2; j{n}++) " for n in range(40))
        bodies = ["*a += 1;" * 5000, f"float sum = 0; {loops} sum += 1; *a = sum;", "*a = " + "*a + " * 2000 + "1;"]
        self.write("large.cu", "".join(f"__global__ void k{n}(float *a) {{ {body} }}\n" for n, body in enumerate(bodies))
                   + "void run(float *a) { k0<<<1, 1>>>(a); k1<<<1, 1>>>(a); k2<<<1, 1>>>(a); }\n")
        report = self.fuse("large.cu")
        for cause in ("more than 1000 loads and stores", "nested loops", "more than 500 deep"):
            self.assertIn(cause, report)

    def test_a_source_that_does_not_parse_leaves_no_output(self):
        self.write("bad.cu", "int main() {\n  return missing;\n}\n")
        self.assertRegex(self.lathe("fuse", "bad.cu", code=3).stderr, r"bad.cu:2:\d+: error: use of undeclared")
        self.assertFalse((self.folder / "bad.new.cu").exists())
        self.assertIn("would replace", self.lathe("fuse", "bad.cu", "-o", "./bad.cu", code=2).stderr)

    def test_several_files_and_verification(self):
        self.write("include/step.h", "#pragma once\n#ifndef GAIN\n#define GAIN 2\n#endif\n"
                   "__global__ void scale(float *a, int n);\n__global__ void shift(float *a, int n);\n"
                   "inline void step(float *a, int n) { scale<<<n / 64, 64>>>(a, n); shift<<<n / 32, 32>>>(a, n); }\n")
        self.write("kernels.cu", '#include "step.h"\n#define I (blockIdx.x * blockDim.x + threadIdx.x)\n'
                   "__global__ void scale(float *a, int n) { a[I] *= GAIN; }\n"
                   "__global__ void shift(float *a, int n) { a[I] += 1; }\n")
        shutil.copy(EXAMPLES / "harness.cuh", self.folder)
        self.write("main.cu", '#include "harness.cuh"\n#include "step.h"\nint main(int, char **argv) {\n'
                   'int n = atoi(argv[1]); float *a = new_field(n, 1, 0, 1); step(a, n); print_digest("a", a, n); }\n')
        command = ["main.cu", "kernels.cu", "-Iinclude", "-DGAIN=3", "--verify", "--args", "1000"]
        report = self.fuse(*command)
        self.assertIn("fused_1: scale, shift", report)
        self.assertIn("after fused_1, these agree with the original launches bit for bit: a", report)
        self.assertIn("\nverified", report)
        self.assertNotIn("note:", report)
        changed = self.run_program(*LATHE_CC, "-Iinclude", "-DGAIN=4", "-c", "kernels.new.cu", code=3)
        self.assertIn("GAIN has changed", changed.stderr)

        fused = self.folder / "kernels.new.cu"
        fused.write_text(fused.read_text().replace(") + 1)", ") + 2)").replace("LATHE_FUSED_1 0", "LATHE_FUSED_1 1"))
        wrong = self.lathe("fuse", *command, code=1, env={"LATHE_LIBCLANG": "/no/libclang.so"})
        self.assertIn("results differ", wrong.stderr)


if __name__ == "__main__":
    main()
