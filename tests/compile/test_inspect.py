"""`lathe inspect` and `lathe devices`, and through them every compiler."""

import json
import os
import subprocess
import unittest

from support import BIN, ROOT, LatheTest, main

SIGNATURES = ROOT / "tests/compile/signatures.cu"
SURVEY = json.loads(subprocess.run([BIN / "lathe", "devices", "--json", "-"], capture_output=True).stdout)
PRESENT = {part["name"] for part in SURVEY["parts"] if part["present"]}


def by_name(items):
    return {item["name"]: item for item in items}


class CudaChecks:
    """What holds for every compiler of CUDA. `target` picks one."""

    def inspect(self, *args, **settings):
        return self.lathe_json("inspect", *args, *self.target, **settings)

    def refused(self, *args, code, **settings):
        return self.lathe("inspect", *args, *self.target, code=code, **settings).stderr

    def test_types_and_layouts(self):
        report = self.inspect(self.source())
        self.assertIn(self.compiler, report["compiler"])
        kernels = by_name(report["kernels"])
        self.assertEqual(set(kernels), {"everything", "hidden", "outer::nested", "twin"})
        parameters = by_name(kernels["everything"]["parameters"])
        fields = by_name(parameters["node"]["fields"])
        self.assertEqual({name: field["offset_bytes"] for name, field in fields.items()},
                         dict(id=0, tag=4, weight=8, low=16, high=16, grid=20, mode=44, whole=48, part=48, next=56))
        self.assertEqual((fields["high"]["bit_offset"], fields["high"]["bit_size"]), (3, 7))
        self.assertEqual(fields["mode"]["enumerators"], {"fast": 1, "exact": 200})
        self.assertEqual([fields["weight"]["scalar"], fields["mode"]["scalar"]], ["f64", "u8"])
        self.assertEqual([parameters[name]["scalar"] for name in ("brain", "flag", "count")], ["bf16", "bool", "u64"])
        halves = parameters["halves"]["element"]
        self.assertEqual((halves["scalar"], halves["const"]), ("f16", True))
        self.assertEqual(list(by_name(parameters["vector"]["fields"])), list("xyzw"))
        self.assertEqual(kernels["hidden"]["parameters"][0]["name"], "bytes")
        self.assertEqual({item["declaration"]: item["constant"] for item in report["variables"]},
                         {"float coefficients[4]": True, "Base outer::state": False})

    def test_templates_and_overloads(self):
        scale, = self.inspect(self.source(), "-k", "outer::scale<real,2+2>")["kernels"]
        self.assertEqual(scale["name"], "outer::scale<double, 4>")
        self.assertEqual([parameter["name"] for parameter in scale["parameters"]], ["values", "factor", None])
        self.assertIn("twin(int const*, int)", self.refused(self.source(), "-k", "twin", code=2))


class EveryNameChecks(CudaChecks):
    def source(self):
        return SIGNATURES

    def test_names(self):
        for typed, first in ("nested", "out"), ("_Z4twinPf", "reals"), ("twin(const int *, int)", "wholes"):
            self.assertEqual(self.inspect(SIGNATURES, "-k", typed)["kernels"][0]["parameters"][0]["name"], first)
        self.assertIn("did you mean 'everything'", self.refused(SIGNATURES, "-k", "everythign", code=2))
        self.assertIn("no kernel 'absent<int>'", self.refused(SIGNATURES, "-k", "absent<int>", code=2))

    def test_a_changed_header_is_seen(self):
        self.write("my sources/k.cu", b'\xef\xbb\xbf#include HEADER\r\n__global__ void k(T x) {}')
        self.write("my sources/first.h", '#include "deep/second.h"\n')
        flags = "my sources/k.cu", '-DHEADER="first.h"', "-I", "far away"
        for spelling, scalar, cached in ("int", "i32", False), ("int", "i32", True), ("float", "f32", False):
            self.write("far away/deep/second.h", f"typedef {spelling} T;\n")
            report = self.inspect(*flags)
            self.assertEqual((report["kernels"][0]["parameters"][0]["scalar"], report["cached"]), (scalar, cached))

    def test_a_changed_header_is_seen_behind_one_of_the_toolkit(self):
        self.write("k.cu", "#include <outer.h>\n__global__ void k(T x) {}")
        self.write("toolkit/outer.h", "#include <inner.h>\n")
        for spelling, scalar in ("int", "i32"), ("float", "f32"):
            self.write("toolkit/inner.h", f"typedef {spelling} T;\n")
            report = self.inspect("k.cu", "-I", "toolkit", env={"CUDA_INCLUDE_DIR": str(self.folder / "toolkit")})
            self.assertEqual(report["kernels"][0]["parameters"][0]["scalar"], scalar)

    def test_a_changed_header_is_seen_through_links(self):
        self.write("project/k.cu", '#include "linked.h"\n__global__ void k(T x) {}')
        self.write("elsewhere/real.h", '#include "type.h"\n')
        (self.folder / "project/linked.h").symlink_to("../elsewhere/real.h")
        (self.folder / "k.cu").symlink_to("project/k.cu")
        for spelling, scalar in ("int", "i32"), ("float", "f32"):
            self.write("project/type.h", f"typedef {spelling} T;\n")
            self.assertEqual(self.inspect("k.cu")["kernels"][0]["parameters"][0]["scalar"], scalar)

    def test_an_error_has_the_users_line(self):
        self.write("first.h", "\n" * 10)
        self.write("bad.cu", "__global__ void k(int *x) {\n    *x = absent;\n}\n")
        self.assertRegex(self.refused("bad.cu", "-i", "first.h", "-DA=1", code=3), r"\bbad\.cu[:(]2\b.*absent")

    def test_a_helper_needs_no_annotation(self):
        self.write("k.cu", "int twice(int x) { return 2 * x; }\n__global__ void k(int *x) { *x = twice(*x); }\n")
        self.assertEqual(self.inspect("k.cu")["kernels"][0]["parameters"][0]["name"], "x")

    def test_a_compile_has_a_time_limit(self):
        self.write("slow.cu", "#define A0 x += 1;\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
                   + "__global__ void k(int x) { A40 }\n")
        self.assertIn("timed out after 0.3 seconds", self.refused("slow.cu", "--compile-timeout", "0.3", code=3))


class Clang(EveryNameChecks, LatheTest):
    target, compiler = ["--opencl"], "clang"

    def test_a_preloaded_sanitizer_does_not_reach_the_compiler(self):
        self.write("k.cu", f"// Not cached, since it names {self.folder}\n__global__ void k(float *x) {{}}")
        sanitizer = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
        options = os.environ.get("ASAN_OPTIONS", "detect_leaks=0:use_sigaltstack=0")
        report = self.inspect("k.cu", env={"LD_PRELOAD": sanitizer, "ASAN_OPTIONS": options})
        self.assertEqual([kernel["name"] for kernel in report["kernels"]], ["k"])


@unittest.skipUnless("NVRTC" in PRESENT, "needs NVRTC")
class Nvrtc(EveryNameChecks, LatheTest):
    target, compiler = ["--arch", "sm_90a"], "nvrtc"

    def test_resources_and_occupancy(self):
        self.write("k.cu", """__global__ void __launch_bounds__(1024, 2) k(float *x) {
            __shared__ float tile[10000];
            float kept[64];
            for (int i = 0; i < 64; i++) kept[i] = ((volatile float *)x)[i];
            tile[threadIdx.x] = *x; __syncthreads();
            for (int i = 0; i < 64; i++) ((volatile float *)x)[i] = kept[63 - i] * tile[i];
        }""")
        kernel, = self.inspect("k.cu", "-b", "16,16", "-S", "10000")["kernels"]
        self.assertEqual((kernel["registers"], kernel["shared_bytes"], kernel["max_block_threads"]), (32, 40000, 1024))
        self.assertGreater(kernel["spill_store_bytes"], 0)
        self.assertEqual(kernel["occupancy"], [
            {"block_threads": 256, "blocks": 4, "warps": 32, "fraction": 0.5, "limited_by": "shared memory"}])

    def test_standard_headers_need_no_nvcc(self):
        names = sorted(path.name for path in (ROOT / "src/compile/cuda/nvrtc_headers").iterdir())
        self.write("k.cu", "".join(f"#include <{name}>\n" for name in names) + """
            #include <cuda/std/cstdint>
            #include <kat/on_device/grid_info.cuh>
            __global__ void k(float *x, std::int64_t n) { assert(n); *x = std::fmax(-INFINITY, FLT_MIN) * M_PI; }""")
        done = self.lathe("inspect", "k.cu", *self.target)
        self.assertEqual((done.stderr, "nvrtc" in done.stdout), ("", True))

    def test_ptx_is_printed_and_read_back(self):
        self.write("k.cu", "__global__ void k(const float *in, short n) {}")
        self.write("k.ptx", self.lathe("inspect", "k.cu", "--ptx", *self.target).stdout)
        self.assertEqual([item["type"] for item in self.inspect("k.ptx")["kernels"][0]["parameters"]],
                         ["const float *", "short"])

    def test_a_compile_has_a_memory_limit(self):
        self.write("big.cu", "#define A0 x += 1;\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
                   + "__global__ void k(int x) { A40 }\n")
        self.assertIn("LATHE_COMPILE_MB", self.refused("big.cu", code=3, env={"LATHE_COMPILE_MB": "100"}))


@unittest.skipUnless("nvcc" in PRESENT, "needs nvcc")
class Nvcc(CudaChecks, LatheTest):
    target, compiler = ["--arch", "sm_90a"], "nvcc"

    def source(self):
        self.write("$(a) `b`/new", b"\x7fELF a program that is named like a standard header")
        return self.write("$(a) `b`/program.cu",
                          SIGNATURES.read_text() + "int main() { hidden<<<1, 1>>>(nullptr); }\n")

    def test_a_cubin_is_read(self):
        self.write("k.cu", "__global__ void k(float *out, short n) {}")
        nvcc = by_name(SURVEY["parts"])["nvcc"]["detail"]
        self.run_program(nvcc, "-cubin", "-G", "-arch=sm_80", "k.cu")
        report = self.inspect("k.cubin")
        self.assertEqual([item["declaration"] for item in report["kernels"][0]["parameters"]],
                         ["float *out", "short n"])
        self.write("cut.cubin", (self.folder / "k.cubin").read_bytes()[:900])
        self.assertIn("cut short", self.refused("cut.cubin", code=2))


class OpenCl(LatheTest):
    def test_types_and_a_changed_header(self):
        self.write("my sources/k.cl", """#include "types.h"
            __kernel __attribute__((reqd_work_group_size(8, 4, 1)))
            void k(__global const real *x, Pair pair, __constant uint4 *table, __local float *tile,
                   read_only image2d_t image, sampler_t sampler) { tile[0] = SUM(1, 2); }""")
        for spelling, scalar in ("float", "f32"), ("short", "i16"):
            self.write("my sources/types.h", f"typedef {spelling} real; typedef struct {{ char c; float3 v; }} Pair;")
            kernel, = self.lathe_json("inspect", "my sources/k.cl", "-D", "SUM(a,b)=(a + b)")["kernels"]
            x, pair, table, tile, image, sampler = kernel["parameters"]
            self.assertEqual((x["element"]["scalar"], x["element"]["const"]), (scalar, True))
        self.assertEqual((pair["size_bytes"], pair["fields"][1]["offset_bytes"]), (32, 16))
        self.assertEqual((table["element"]["const"], tile["type"]), (True, "__local float *"))
        self.assertEqual((image["kind"], sampler["kind"], kernel["required_block"]), ("image", "sampler", [8, 4, 1]))

    def test_an_error_has_the_users_line(self):
        self.write("first.h", "\n" * 10)
        self.write("bad.cl", "__kernel void k(__global int *x) {\n    *x = absent;\n}\n")
        self.assertRegex(self.lathe("inspect", "bad.cl", "-i", "first.h", code=3).stderr, r"bad\.cl:2:.*absent")


class Cases(LatheTest):
    def test_a_written_case_runs_as_it_is(self):
        self.write("k.cu", """struct Range { float low, high; };
            __global__ void clamp(float *out, const float *in, Range range, int n) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) out[i] = fminf(fmaxf(in[i], range.low), range.high);
            }""")
        (self.folder / "cases").mkdir()
        self.lathe("inspect", "k.cu", "--case", "cases/k.yaml")
        self.assertEqual(self.lathe_json("run", "cases/k.yaml", "-n", "1")["status"], "ok")
        self.assertIn("exists", self.lathe("inspect", "k.cu", "--case", "cases/k.yaml", code=2).stderr)


class Devices(LatheTest):
    def test_a_missing_driver_is_explained(self):
        (self.folder / "none").mkdir()
        report = self.lathe_json("devices", env={"OCL_ICD_VENDORS": str(self.folder / "none"), "OCL_ICD_FILENAMES": ""})
        self.assertIn("no OpenCL driver", by_name(report["parts"])["OpenCL"]["detail"])

    def test_a_wrong_choice_lists_the_devices(self):
        self.write("k.cl", "__kernel void k() {}")
        self.assertRegex(self.lathe("inspect", "k.cl", code=2, env={"LATHE_DEVICE": "opencl:0:99"}).stderr,
                         r"no device opencl:0:99; there are:\n  opencl:0:0")
        self.assertIn("expected cuda", self.lathe("inspect", "k.cl", code=2, env={"LATHE_DEVICE": "gpu"}).stderr)


if __name__ == "__main__":
    main()
