"""`lathe cc` as a compiler driver, its CMake package, and the options of the programs that it builds."""

import os
import shutil
import unittest

from driver_support import DriverTest
from support import BIN, BUILD, main, sanitizer_first


class Driver(DriverTest):
    def build_program(self, *options):
        self.write_program()
        self.cocl("kernel.cu", "main.c", "-I", "my include", "-DBASE=2", *options)

    def test_a_makefile_for_nvcc(self):
        self.write_program()
        self.write("Makefile", """
FLAGS = -O3 -m64 -std=c++14 -arch sm_35 -gencode arch=compute_70,code=sm_70 -Xptxas -v --use_fast_math -lineinfo \\
        -Xcompiler -Wall,-fPIC -maxrregcount=32 "-Imy include" -D BASE=4 -MMD
by_nvcc: kernel.o main.c
\t$(NVCC) -o $@ $^ -L/usr/local/cuda/lib64 -lcudart -lcuda -lm
by_gcc: kernel.o main.c
\tgcc -o $@ $^ -L$(CUDA)/lib64 -lcudart -Wl,-rpath,$(CUDA)/../../../lib
kernel.o: kernel.cu
\t$(CUDA)/bin/nvcc $(FLAGS) -c $<
""")
        self.run_program("make", f"NVCC={BIN / 'cocl'}", f"CUDA={BUILD / 'share/lathe/cuda'}", "by_nvcc", "by_gcc")
        self.assertEqual([self.output("by_nvcc"), self.output("by_gcc")], ["35\n"] * 2)
        self.assertEqual((self.folder / "kernel.d").read_text(), "kernel.o: \\\n  kernel.cu \\\n  my\\ include/factor.h\n")

    def test_subnormals_and_negative_constants(self):
        self.write("edges.cu", r"""
#include <cstdio>
__global__ void edges(float tiny) {
    const float results[] = {tiny * tiny, __fmul_rn(tiny, tiny), fmaf(tiny, tiny, 0), powf(tiny, 2.1f), ldexpf(tiny, -70)};
    for (float result : results)
        printf("%d", __float_as_int(result) != 0);
    printf(" %u\n", (unsigned)-1.f + 5);
}
int main() {
    edges<<<1, 1>>>(1e-20f);
    return cudaDeviceSynchronize();
}
""")
        self.assertEqual(self.cocl("edges.cu", "--run").stdout, "11111 5\n")
        self.assertEqual(self.cocl("edges.cu", "--use_fast_math", "--run").stdout, "00000 5\n")
        self.cocl("edges.cu", "-ftz=false", "--use_fast_math", "-ptx")
        self.assertNotIn(".ftz", (self.folder / "edges.ptx").read_text())

    def test_a_question_for_the_hosts_compiler(self):
        self.assertEqual(self.cocl(".c", "-Xcompiler", "-dumpfullversion -dumpversion").stdout,
                         self.run_program("g++", "-dumpfullversion").stdout)

    def test_libraries(self):
        self.write_program()
        self.cocl("-c", "-fPIC", "kernel.cu", "-Imy include", "-DBASE=1")
        self.cocl("-shared", "kernel.o", "-o", "libshared.so")
        self.cocl("-lib", "kernel.o", "-o", "libstatic.a")
        for library in "shared", "static":
            done = self.cocl("main.c", "-L.", f"-l{library}", "-Xlinker", "-rpath,.", "--run")
            self.assertEqual(done.stdout, "14\n")

    def test_device_code_across_files(self):
        self.write("a.cu", """
            extern __device__ int counter;
            __device__ int twice(int);
            static __device__ int own = 100;
            static __global__ void run() { printf("a %d\\n", twice(counter) + own++); }
            void other();
            int main() {
                int start = 4;
                cudaMemcpyToSymbol(counter, &start, sizeof start);
                cudaMemcpyToSymbol(own, &start, sizeof start);
                other();
                run<<<1, 1>>>();
                return cudaDeviceSynchronize();
            }""")
        self.write("b.cu", """
            __device__ int counter = 3;
            static __device__ int own = 5;
            static __global__ void run() { printf("b %d\\n", counter += own++); }
            void other() { run<<<1, 1>>>(); }""")
        for name, function in ("c.cu", "twice"), ("d.cu", "unused"):
            self.write(name, """
                static __host__ __device__ int factor(int x) { static const int table[] = {2, 2, 7}; return table[x % 3]; }
                __host__ __device__ int NAME(int x) { return factor(x) * x; }""".replace("NAME", function))
        self.assertEqual(self.cocl("-dc", "a.cu", "b.cu", "c.cu", "d.cu").stderr, "")
        self.cocl("-dlink", "a.o", "b.o", "-o", "link.o")
        self.cocl("a.o", "b.o", "c.o", "d.o", "link.o")
        self.assertEqual(self.output(), "b 9\na 22\n")

    def test_host_options_give_both_sides_one_program(self):
        self.write("inc/scale.h", "#define SCALE 3\n")
        self.write("x.cu", """
            #include <omp.h>
            #include <scale.h>
            enum Small { A };
            __host__ __device__ void show() {
                printf("%d %d %d %d %d %d %d\\n", _OPENMP > 0, __SSE4_2__, SCALE + EXTRA, (int)sizeof(Small),
                       (int)sizeof(wchar_t), (char)-1, __OPTIMIZE_SIZE__);
            }
            __global__ void k() { show(); }
            int main() { show(); k<<<1, 1>>>(); }""")
        done = self.cocl("x.cu", "-Xcompiler", "-fopenmp,-msse4.2,-isystem,inc,-fshort-enums,-fshort-wchar,-Os",
                         "-Xcompiler=-funsigned-char,-fno-tree-pre,-D", "-Xcompiler=EXTRA=4", "--run")
        self.assertEqual(done.stdout, "1 1 7 1 2 255 1\n" * 2)
        self.assertIn("ignores '-fno-tree-pre'", done.stderr)

    def test_what_nvcc_lets_pass(self):
        self.write("launch.cuh", "#define LAUNCH(k) k < < < 1, 1 > > >(2)\n")
        self.write("x.cu", """
            #include <algorithm>
            #include <cuComplex.h>
            #include "launch.cuh"
            using namespace std;
            int min(int, int) { return 7; }
            __device__ int no_result(int n) { printf("%d << < ", n); }
            __global__ void k(int n) {
                int lane;
                asm("mov.u32 %0, %laneid;" : "=r"(lane));
                no_result(max(n, lane) + max(0.5f, 0.25f));
                printf("%g\\n", cuCdivf(make_cuComplex(n, 7), make_cuComplex(1, 2)).y);
            }
            int main() {
                k << <1, 1 >> > (min(1, 2) + max(1L, 2L));
                LAUNCH(k);
            }""")
        self.assertEqual(self.cocl("x.cu", "-std=c++20", "--run").stdout, "9 << < -2.2\n2 << < 0.6\n")

    def test_what_nvcc_only_warns_of(self):
        source = """
            #include <nvToolsExtCuda.h>
            #include <sm_20_intrinsics.h>
            #include <crt/host_defines.h>
            int on_host = 4;
            namespace inner {
            inline __host__ __device__ int draw() { return rand() % 1 + on_host; }
            __host__ __device__ int checked(int n) {
                if (n < 0) { exit(1); }
                return draw();
            }
            }
            extern "C" __host__ __device__ int twice(int n) { return 2 * inner::checked(n); }
            __global__ void k() {
                __device__ __shared__ int total;
                static __shared__ alignas(sizeof(int) * 8) char aligned[4];
                static_assert(__alignof__(aligned) == 32);
                extern __shared__ int sized[2];
                static_assert(sizeof sized == 8);
            #pragma unroll
                total = 0;
                __syncthreads();
            #pragma unroll
            #pragma unroll
                for (int i = 0; i < 2; i++) atomicAdd(&total, USED);
                __syncthreads();
                if (!threadIdx.x && !threadIdx.y) printf("%d ", total);
            }
            int dirty_zero(int n) {
                int counts[n][n] = {0};
                return counts[n - 1][1]++;
            }
            int main() {
                if (dirty_zero(9) || dirty_zero(9)) return 1;
                nvtxEventAttributes_t range = {};
                nvtxRangePushEx(&range);
                k<<<{1, 1}, {3, 2}>>>();
                cudaDeviceSynchronize();
                printf("%d %g %g %g", twice(1), sinpi(2.5), cospif(0.5f), cospi(-3.0));
            }"""
        self.write("x.cu", source)
        self.assertEqual(self.cocl("x.cu", "-DUSED=1", "--run").stdout, "12 8 1 0 -1")
        self.assertIn("reference to __host__ ", self.cocl("x.cu", "-DUSED=twice(1)", code=3).stderr)

    def test_what_nvcc_includes_unasked(self):
        self.write("x.cu", "int main() { for (int n : {1, 2}) printf(\"%d\", std::make_pair(n, 0).first); }")
        self.assertEqual(self.cocl("x.cu", "--run").stdout, "12")

    def test_code_that_is_only_for_nvcc(self):
        self.write("gate.h", "#ifdef __NVCC__\n__global__ void k() {}\n#endif\n")
        self.write("x.cu", '#include "gate.h"\nint main() { k<<<1, 1>>>(); }\n')
        self.assertIn("gate.h tests __NVCC__", self.cocl("-c", "x.cu", code=3).stderr)
        self.cocl("-c", "x.cu", "-D__NVCC__")

    def test_launch_bounds_with_template_arguments(self):
        self.write("x.cu", """
            template <int A, int B, int C> struct Tile { static constexpr int threads = A * B * C; };
            template <int A> __global__ void __launch_bounds__(Tile<A, 4, 8>::threads, 3, 1) k() {}
            template __global__ void k<2>();""")
        self.cocl("-ptx", "x.cu")
        self.assertRegex((self.folder / "x.ptx").read_text(), r"\.maxntid 64, 1, 1\s+\.minnctapersm 3")

    def test_a_shift_into_the_top_bit_is_no_negative_product(self):
        # Fusion and NVIDIA's driver read the PTX too, so the translator cannot be the one to correct it.
        self.write("x.cu", """__global__ void k(long long *wide, int *narrow, const short *x) {
            int sum = *narrow + threadIdx.x;
            *wide = (long long)sum << 31, *narrow = (short)(*x + threadIdx.x) * 32768;
        }""")
        self.cocl("-ptx", "x.cu")
        self.assertNotRegex((self.folder / "x.ptx").read_text(), r"mul\.wide.*-(2147483648|32768);")

    def test_fast_compile_unrolls_less(self):
        self.write(
            "long.cu",
            """__global__ void k(float *x) {
            #pragma unroll
                for (int i = 0; i < 200; i++) x[i * 7] = x[i * 3] * x[i];
            }""",
        )
        stores = {}
        for level in "0", "max":
            self.cocl("-ptx", f"--Ofast-compile={level}", "long.cu")
            stores[level] = (self.folder / "long.ptx").read_text().count("st.global")
        self.assertEqual(stores["0"], 200)
        self.assertLess(stores["max"], 50)
        self.assertIn("takes 0, min, mid or max", self.cocl("-Ofc", "3", "long.cu", code=2).stderr)

    def test_a_module_for_the_driver_api(self):
        self.write("module.cu", '__device__ int n = 2;\nextern "C" __global__ void times(char c, long k) { n *= c + k; }')
        self.write("main.cpp", """
            #include <cuda.h>
            #include <stdio.h>
            int main() {
                CUmodule module; CUfunction times; CUdeviceptr n; char c = 1; long k = 20; int value = 0;
                void *arguments[] = {&c, &k};
                int foreign = cuModuleLoadData(&module, ".version 6.3\\n.target sm_70\\n.address_size 64\\n");
                cuModuleLoad(&module, "module.ptx");
                int missing = cuModuleGetFunction(&times, module, "absent");
                cuModuleGetFunction(&times, module, "times");
                cuLaunchKernel(times, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0);
                cuModuleGetGlobal(&n, 0, module, "n");
                cuMemcpyDtoH(&value, n, sizeof value);
                printf("%d %d %d %d\\n", value, foreign, missing, cuModuleUnload(module));
            }""")
        self.cocl("-ptx", "module.cu")
        self.cocl("main.cpp")
        self.assertEqual(self.output(), "42 200 500 0\n")

    def test_untranslatable_and_faulting_kernels(self):
        self.write("x.cu", """__global__ void hopper() {
                asm volatile("wgmma.fence.sync.aligned;");
            }
            __global__ void plain(int n) { assert(n == 1); }
            int main() {
                void *memory;
                hopper<<<1, 1>>>();
                puts(cudaGetErrorName(cudaGetLastError()));
                for (int n = 1; n <= 2; n++) {
                    plain<<<1, 1>>>(n);
                    puts(cudaGetErrorName(cudaDeviceSynchronize()));
                }
                puts(cudaGetErrorName(cudaMalloc(&memory, 4)));
                cudaDeviceReset();
                puts(cudaGetErrorName(cudaMalloc(&memory, 4)));
            }""")
        self.assertRegex(self.cocl("x.cu").stderr, r"warning: .*x\.cu:2: .*hopper.*wgmma")
        done = self.run_program(self.folder / "a.out")
        self.assertEqual(done.stdout.split(), ["cudaErrorNotSupported", "cudaSuccess", "cudaErrorAssert",
                                               "cudaErrorAssert", "cudaSuccess"])
        self.assertRegex(done.stderr, r"(?s)x\.cu:2.*wgmma.*x\.cu:4.*n == 1")

    def test_run_time_options(self):
        self.build_program("--save-temps")
        for name in "kernel.ptx", "kernel.0.cl", "kernel.host.ii", "kernel.device.ii":
            self.assertIn("scale", (self.folder / name).read_text())
        trace = self.run_program(self.folder / "a.out", env={"LATHE_TRACE": "1"}).stderr
        self.assertRegex(trace, r"^\[LAUNCH\] _Z5scalePff grid=1,1,1 block=2,1,1\n  argument 0: .*8 bytes.*\n  argument 1: 3")
        self.write("dump.yaml", """
            _Z5scalePff_0:
              - {type: float, clmem: 0, offsetarg: 0, count: 2}
              - {type: int32, clmem: 0, offsetbytes: 4, count: 1}
              - {type: float, clmem: 0, count: 3}
              - {type: float, offsetarg: 1, count: 1, stopafter: true}
            """)
        done = self.run_program(self.folder / "a.out", env={"COCL_DUMP_CONFIG": "dump.yaml"})
        self.assertEqual(done.stdout, "Dumping for _Z5scalePff_0 in dump config\n"
                                      "  Dumping buffer 0 clmem0 offset=0 floats:\n    3 21 \n"
                                      "  Dumping buffer 1 clmem0 offset=4 int32s:\n    1101529088 \n"
                                      "  Dumping buffer 3\n    [Null]\n")
        self.assertIn("dump.yaml:5: 3 values at offset 0 do not fit", done.stderr)
        self.assertEqual(self.output(env={"CL_GPUOFFSET": "0"}), "21\n")
        done = self.run_program(self.folder / "a.out", env={"CL_GPUOFFSET": "99"})
        self.assertEqual(done.stdout, "-1\n")
        self.assertIn("CL_GPUOFFSET is '99'", done.stderr)

    @unittest.skipUnless(shutil.which("gdb"), "no gdb")
    def test_gdb_stops_in_host_code(self):
        self.build_program("-g")
        done = self.run_program("gdb", "-batch", "-ex", "break scaled", "-ex", "run", "a.out")
        self.assertRegex(done.stdout, r"scaled \(value=7\) at kernel\.cu:4")

    def test_cmake_package(self):
        self.write_program()
        self.write("CMakeLists.txt", """
            cmake_minimum_required(VERSION 3.5)
            project(example C CXX)
            find_package(Lathe REQUIRED)
            cocl_add_library(kernels SHARED kernel.cu)
            target_include_directories(kernels PRIVATE "my include")
            set_target_properties(kernels PROPERTIES COMPILE_FLAGS "-DBASE=5 -DOTHER")
            cocl_add_executable(example main.c)
            target_link_libraries(example kernels cocl clblast clew easycl ${Coriander_LIBRARIES})
            """)
        self.run_program("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={BUILD}")
        self.run_program("cmake", "--build", "out")
        self.assertEqual(self.output("out/example", env=sanitizer_first()), "42\n")
        self.write("my include/factor.h", "#define FACTOR 2\n")
        self.run_program("cmake", "--build", "out")
        self.assertEqual(self.output("out/example", env=sanitizer_first()), "14\n")

    def test_mistakes(self):
        self.write("bad.cu", "__global__ void k() {\n  undeclared();\n}\n")
        self.write("sorts.cu", "#include <thrust/absent.h>\n")
        self.write("sparse.cu", "#include <cusparse.h>\n")
        self.write("lonely.c", "int absent(void);\nint main(void) { return absent(); }\n")
        self.write("a.out", "an earlier program")
        for arguments, code, message in [
            ([], 2, "no input files"),
            (["absent.cu"], 2, "cannot find absent.cu"),
            (["bad.cu", "--use_fast_mat"], 2, "did you mean '--use_fast_math'"),
            (["bad.cu", "-o"], 2, "-o needs a value"),
            (["bad.cu", "-o", "./bad.cu"], 2, "would overwrite"),
            (["bad.cu", "-o", "absent/x"], 2, "no such folder"),
            (["-c", "bad.cu", "lonely.c", "-o", "x.o"], 2, "2 sources"),
            (["bad.cu"], 3, "bad.cu:2:3: error"),
            (["sorts.cu"], 3, "the package libthrust-dev"),
            (["sparse.cu", "-lcusparse"], 3, "Lathe does not have <cusparse.h>"),
            (["lonely.c"], 3, "undefined reference"),
        ]:
            with self.subTest(arguments):
                self.assertIn(message, self.cocl(*arguments, code=code).stderr)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()),
                         ["a.out", "bad.cu", "lonely.c", "sorts.cu", "sparse.cu"])
        self.assertEqual((self.folder / "a.out").read_text(), "an earlier program")


main()
