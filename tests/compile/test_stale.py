"""No cached build outlives its inputs, however the compiler finds them."""

import shutil
import time
import unittest

from support import LatheTest, main
from test_inspect import PRESENT

DOUBLE = "kernel void k(global const int *x, global int *y) { int i = get_global_id(0); y[i] = 2 * x[i]; }"
REFERENCE = "void ref(const int *x, int *y) { for (int i = 0; i < 64; i++) y[i] = SCALE * x[i]; }\n"
LAUNCH = ["-b", "64", "-g", "1", "-a", "x=random:64:1:100", "-a", "y=out:64", "-n", "1"]


class Kernels(LatheTest):
    def assert_follows(self, header, *flags, env=None, cached=True):
        """The type that the header gives to k's parameter is seen after each edit."""
        for spelling, scalar, is_hit in ("int", "i32", False), ("int", "i32", cached), ("float", "f32", False):
            self.write(header, f"typedef {spelling} T;\n")
            report = self.lathe_json("inspect", "k.cu", *flags, env=env)
            self.assertEqual((report["kernels"][0]["parameters"][0]["scalar"], report["cached"]), (scalar, is_hit))

    def test_a_header_found_through_the_environment(self):
        self.write("k.cu", "#include <type.h>\n__global__ void k(T x) {}")
        for variable in "CPATH", "CPLUS_INCLUDE_PATH":
            self.assert_follows("far/type.h", "--opencl", env={variable: str(self.folder / "far")})

    def test_a_header_found_through_another_option(self):
        self.write("k.cu", '/* a\n */ # /* b */ inc\\\nlude "type.h"\n__global__ void k(T x) {}')
        self.assert_follows("far/type.h", "--opencl", "-O", "-iquotefar")

    def test_a_macro_that_names_a_header_in_two_ways(self):
        self.write("unused.h", "")
        self.write(
            "k.cu",
            '#define QUOTE(x) #x\n#if 0\n#define HEADER "unused.h"\n#else\n#define HEADER QUOTE(type.h)\n#endif\n'
            "#include HEADER\n__global__ void k(T x) {}",
        )
        self.assert_follows("type.h", "--opencl", cached=False)

    def test_a_header_that_appears(self):
        self.write(
            "k.cu",
            '#define HAS(x) __has_include(x)\n#if HAS("wide.h")\n__global__ void k(long x) {}\n'
            "#else\n__global__ void k(int x) {}\n#endif\n",
        )
        for scalar in "i32", "i64":
            report = self.lathe_json("inspect", "k.cu", "--opencl")
            self.assertEqual(report["kernels"][0]["parameters"][0]["scalar"], scalar)
            self.write("wide.h", "")

    def test_the_time_of_day_is_not_cached(self):
        self.write("k.cu", "__global__ void k(char *x) { *x = __TIME__[7]; }")
        self.assertEqual([self.lathe_json("inspect", "k.cu", "--opencl")["cached"] for _ in range(2)], [False, False])

    @unittest.skipUnless("nvcc" in PRESENT, "needs nvcc")
    def test_flags_that_the_environment_gives_nvcc(self):
        self.write("k.cu", "__global__ void k(ELEMENT x) {}\nint main() {}")
        for spelling, scalar in ("int", "i32"), ("float", "f32"):
            flags = {"NVCC_APPEND_FLAGS": f"-DELEMENT={spelling}"}
            report = self.lathe_json("inspect", "k.cu", "--arch", "sm_90", env=flags)
            self.assertEqual(report["kernels"][0]["parameters"][0]["scalar"], scalar)

    @unittest.skipUnless("NVRTC" in PRESENT, "needs NVRTC")
    def test_a_string_is_no_launch(self):
        self.write("k.cu", '__global__ void k() { printf("bad <<< here, in int main()"); }')
        self.assertIn("nvrtc", self.lathe_json("inspect", "k.cu", "--arch", "sm_90")["compiler"])

    def test_a_string_does_not_hide_a_redefinition(self):
        self.write("k.cl", 'constant char p[] = "data/*.bin";\n#define TILE 4\n/* a comment */\n' + DOUBLE)
        self.assertIn("k.cl:2 defines TILE itself", self.lathe("run", "k.cl", *LAUNCH, "-DTILE=8").stderr)

    def test_a_cache_that_cannot_be_written(self):
        self.write("k.cl", DOUBLE)
        self.lathe("run", "k.cl", *LAUNCH, env={"XDG_CACHE_HOME": str(self.write("file", "") / "cache")})


class References(LatheTest):
    def assert_follows(self, set_scale, *flags, env=None):
        """The reference agrees with the kernel until its scale is changed."""
        self.write("k.cl", DOUBLE)
        for scale, code in (2, 0), (3, 1):
            set_scale(scale)
            self.lathe("run", "k.cl", *LAUNCH, "--reference", "ref.c", *flags, env=env, code=code)

    def test_a_header_found_through_the_environment(self):
        self.write("ref.c", "#include <scale.h>\n" + REFERENCE)
        folders = {"C_INCLUDE_PATH": str(self.folder / "far")}
        self.assert_follows(lambda scale: self.write("far/scale.h", f"#define SCALE {scale}\n"), env=folders)

    def test_a_header_that_only_the_compiler_knows_of(self):
        self.write("ref.c", "#include <scale.h>\n" + REFERENCE)
        self.write("bin/cc", f'#!/bin/sh\nexec {shutil.which("cc")} -isystem "{self.folder}/own" "$@"\n').chmod(0o755)
        path = {"PATH": f"{self.folder}/bin:/usr/bin:/bin"}

        def set_scale(scale):
            time.sleep(0.02)  # a file's time is only as fine as the kernel's tick
            self.write("own/scale.h", f"#define SCALE {scale}\n")

        self.assert_follows(set_scale, env=path)

    def test_a_static_library(self):
        self.write("ref.c", "int scale(void);\n#define SCALE scale()\n" + REFERENCE)

        def set_scale(scale):
            self.write("scale.c", f"int scale(void) {{ return {scale}; }}")
            self.run_program("cc", "-fPIC", "-c", "scale.c")
            self.run_program("ar", "rcs", "libscale.a", "scale.o")

        self.write("k.cl", DOUBLE)
        self.write("k.yaml", "lathe: 1\nsource: k.cl\nreference: {source: ref.c, libraries: [scale]}\n")
        for scale, code in (2, 0), (3, 1):
            set_scale(scale)
            self.lathe("run", "k.yaml", *LAUNCH, env={"LIBRARY_PATH": str(self.folder)}, code=code)


if __name__ == "__main__":
    main()
