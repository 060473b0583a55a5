"""Builds of several steps: CMake with the toolkit folder, and device code across files."""

import shutil

from driver_support import DriverTest
from support import BUILD, main, sanitizer_first


class Linking(DriverTest):
    def test_cmake_finds_the_toolkit_in_its_three_ways(self):
        self.write_program()
        shutil.copy(self.folder / "kernel.cu", self.folder / "copy.cu")
        toolkit = BUILD / "share/lathe/cuda"
        self.write(
            "count.c",
            """#include <cuda_runtime.h>
            #include <nvml.h>
            int main(void) { int n = 0; unsigned m = 0; cudaGetDeviceCount(&n); nvmlDeviceGetCount(&m); return !n || m != n; }""",
        )
        self.write(
            "CMakeLists.txt",
            """
            cmake_minimum_required(VERSION 3.18)
            project(example C CXX CUDA)
            include_directories("my include")
            add_definitions(-DBASE=5)
            add_library(kernels STATIC kernel.cu)
            set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
            add_executable(by_language main.c)
            target_link_libraries(by_language kernels)
            find_package(CUDAToolkit REQUIRED)
            add_executable(by_toolkit count.c)
            target_link_libraries(by_toolkit CUDA::cudart CUDA::cublas CUDA::nvml)
            find_package(CUDA REQUIRED)
            cuda_add_executable(by_module copy.cu main.c)
            """,
        )
        self.run_program(
            "cmake",
            "-S",
            ".",
            "-B",
            "out",
            f"-DCMAKE_CUDA_COMPILER={toolkit}/bin/nvcc",
            f"-DCUDAToolkit_ROOT={toolkit}",
            f"-DCUDA_TOOLKIT_ROOT_DIR={toolkit}",
            "-DCMAKE_SKIP_RPATH=ON",
        )
        self.run_program("cmake", "--build", "out")
        outputs = [self.output(f"out/by_{way}", env=sanitizer_first()) for way in ("language", "toolkit", "module")]
        self.assertEqual(outputs, ["42\n", "", "42\n"])

    def test_another_runtime_in_the_link_is_named(self):
        calls = "RegisterFatBinary", "RegisterFatBinaryEnd", "UnregisterFatBinary", "RegisterVar"
        self.write("other.c", "".join(f"void *__cuda{call}(void) {{ return 0; }}\n" for call in calls))
        self.write("x.cu", "int main() {}")
        self.assertEqual(self.cocl("x.cu", "--run").stderr, "")
        self.assertIn("also linked with another libcudart", self.cocl("x.cu", "other.c", "--run").stderr)

    def test_weak_functions_are_one_function_in_relocatable_code(self):
        shared = "inline __device__ int same() { return 0; }\ntypedef int Function();\n"
        self.write(
            "a.cu",
            shared
            + """
            __attribute__((weak)) __device__ int chosen() { return 1; }
            __device__ Function *address();
            __global__ void k() { printf("%d %d", chosen(), address() == same); }
            int main() { k<<<1, 1>>>(); }""",
        )
        self.write(
            "b.cu", shared + "__device__ int chosen() { return 2; }\n__device__ Function *address() { return same; }"
        )
        self.cocl("-dc", "a.cu", "b.cu")
        for objects in ("a.o", "b.o"), ("b.o", "a.o"):
            self.assertEqual(self.cocl(*objects, "--run").stdout, "2 1")

    def test_device_code_in_a_static_library(self):
        self.write("cube.cu", "__device__ int cube(int x) { return x * x * x; }")
        self.write(
            "main.cu",
            """
            __device__ int cube(int);
            __global__ void k() { printf("%d", cube(3)); }
            int main() { k<<<1, 1>>>(); }""",
        )
        self.cocl("-rdc=true", "-lib", "cube.cu", "-o", "libcube.a")
        self.assertEqual(self.cocl("-rdc=true", "main.cu", "-L.", "-lcube", "--run").stdout, "27")

    def test_inline_variables_are_one_object_in_relocatable_code(self):
        self.write(
            "shared.h",
            """
            inline __device__ int count = 5;
            inline __managed__ int seen = 0;
            template <class T> __constant__ T unit = 1;
            inline __device__ int ticket() { static int next = 100; return next++; }
            static __global__ void show() { printf("%d %d %d\\n", count += unit<int>, ticket(), seen++); }""",
        )
        self.write("a.cu", '#include "shared.h"\nvoid other() { seen += 10; show<<<1, 1>>>(); }')
        self.write(
            "b.cu",
            """#include "shared.h"
            void other();
            int main() {
                int two = 2;
                cudaMemcpyToSymbol(unit<int>, &two, sizeof two);
                other();
                show<<<1, 1>>>();
                cudaDeviceSynchronize();
                printf("%d\\n", seen);
            }""",
        )
        self.assertEqual(self.cocl("-rdc=true", "a.cu", "b.cu", "--run").stdout, "7 100 10\n9 101 11\n12\n")


main()
