"""kat as a library: its use from plain C++ and from other builds, its messages for bad use, and its manual."""

import re
import shlex
import unittest

from kat_support import HEADERS, INCLUDE, NVCC, PROGRAMS, in_parallel, nvrtc
from support import BUILD, ROOT, LatheTest, main

BAD_USES = {
    "kat::shuffle_down(Owner{}, 1)": "this type cannot be shuffled",
    "kat::atomic::exchange(&triple, triple)": "needs a type of 1, 2, 4 or 8 bytes",
    "kat::builtins::population_count(1.5)": "population_count takes an integer",
    "kat::non_builtins::rotate_left(-1, 1)": "only unsigned integers can be rotated",
    "kat::get<float>(kat::make_tuple(1, 2u))": "no element of this type",
    "kat::span<int, 1>(&triple.x, 1).first<2>()": "reaches past the span",
}


class Headers(LatheTest):
    def test_plain_host_compiler(self):
        self.run_program("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{INCLUDE}", PROGRAMS / "host.cpp", "-o", "host")
        self.assertRegex(self.run_program(self.folder / "host").stdout, r"^passed [1-9]")

    def test_bad_use_has_a_plain_message(self):
        self.write("bad.cu", "#include <kat/kat.cuh>\nstruct Owner { __device__ Owner() {} __device__ Owner(const Owner &) {} };\n"
                             "__global__ void k(int3 triple) { %s; }" % ";\n".join(BAD_USES))
        errors = self.lathe("cc", "-c", "bad.cu", code=3).stderr
        for message in BAD_USES.values():
            self.assertRegex(errors, f"error: .*kat: .*{message}")

    def test_manual_has_an_example_that_compiles_for_each_header(self):
        examples = re.findall(r"^```cuda\n(.*?)^```", (ROOT / "docs/kat.md").read_text(), re.S | re.M)
        manual = (ROOT / "docs/kat.md").read_text()
        for header in HEADERS:
            if not {"detail", "grid_info"} & set(header.parts):
                self.assertIn(header.name, manual)
        self.write("examples.cu", "".join(examples))
        self.assertEqual(self.lathe("cc", "-std=c++14", "-Wall", "-Wextra", "-c", "examples.cu").stderr, "")

    def test_every_public_function_is_in_a_test(self):
        tested = set(re.findall(r"\w+", "".join(path.read_text() for path in PROGRAMS.iterdir())))
        declared = set()
        for header in HEADERS:
            if "detail" not in header.parts:
                text = re.sub(r"namespace detail \{.*?\} // namespace detail|private:.*?(public:|\n};)", "", (INCLUDE / header).read_text(), flags=re.S)
                declared |= set(re.findall(r"KAT_(?:FD|FHD|ID|IHD|DEV)\s[^;{}()=]*?[\s*&]([a-z_0-9]+)\(", text))
        self.assertGreater(len(declared), 300)
        # A macro's parameter, and the one function that ends its program, which has a test of its own.
        self.assertEqual(declared - tested - {"name", "trap"}, set())

    def test_traps(self):
        self.write("trap.cu", """#include <kat/kat.cuh>
            __global__ void k(int i) { kat::array<int, 2> a{}; if (i == 0) kat::ptx::trap(); a.at(i) = 1; }
            int main(int argc, char **) { k<<<1, 1>>>(argc - 1); return cudaDeviceSynchronize() != cudaSuccess; }""")
        self.lathe("cc", "trap.cu", "-o", "trap")
        for index, code in enumerate([1, 0, 1]):
            self.run_program(self.folder / "trap", *["x"] * index, code=code)

    def test_lathe_run_needs_no_flag(self):
        self.write("sum.cu", """#include <kat/on_device/sequence_ops/block.cuh>
            #include <kat/on_device/time.cuh>
            __global__ void k(int *x) { kat::sleep(100); x[threadIdx.x] = kat::block::prefix_sum(x[threadIdx.x]); }""")
        self.write("sums.bin", b"".join((i * (i + 1) // 2).to_bytes(4, "little") for i in range(40)))
        self.lathe("run", "sum.cu", "-a", "x=iota:40", "-b", "40", "-g", "1", "-n", "1", "--expect", "x=sums.bin")

    def test_what_only_nvidia_has_is_refused_by_name(self):
        self.write("id.cu", "#include <kat/on_device/ptx.cuh>\n"
                            "__global__ void k(long *x) { *x = kat::ptx::special_registers::gridid(); }")
        done = self.lathe("run", "id.cu", "--opencl", "-a", "x=out:1", "-b", "1", "-g", "1", code=3)
        self.assertIn("%gridid", done.stderr)

    @unittest.skipUnless(NVCC, "needs NVRTC")
    def test_each_header_alone_with_nvrtc(self):
        for header, (cubin, log) in zip(HEADERS, in_parallel(lambda header: nvrtc(f"#include <{header}>"), HEADERS)):
            self.assertTrue(cubin is not None and log == "", f"{header}: {log}")

    def test_cmake_package_and_pkg_config(self):
        self.write("user.cpp", "#include <kat/ranges.hpp>\nint main() { return *kat::irange(3).begin(); }\n")
        self.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\nfind_package(kat 0.1 REQUIRED)\n"
                                     "add_executable(user user.cpp)\ntarget_link_libraries(user kat::kat)\n")
        self.run_program("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={BUILD}")
        self.run_program("cmake", "--build", "build")
        self.run_program(self.folder / "build/user")
        flags = self.run_program("pkg-config", "--cflags", "kat", env={"PKG_CONFIG_PATH": str(BUILD / "share/pkgconfig")})
        self.run_program("c++", *shlex.split(flags.stdout), "-fsyntax-only", "user.cpp")


main()
