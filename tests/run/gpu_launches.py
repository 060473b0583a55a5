"""What needs the CUDA driver, and the checks as they run on a GPU: on large buffers, by kernels."""

import shutil

from support import ROOT, LatheTest, main
from test_values import printed

HOPPER = ROOT / "tests/run/kernels/hopper.cu"
GALLERY = ROOT / "tests/run/gallery"
TEXTURES = ROOT / "tests/run/kernels/textures.cu"

SPIN_FROM_THE_HOST = """
#include <unistd.h>
__device__ long now() { long ns; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)); return ns; }
__global__ void spin(int *y) { for (long end = now() + 201000; now() < end;); *y = 1; }
void spin_twice(int *y) { spin<<<1, 1>>>(y); usleep(2000); spin<<<1, 1>>>(y); }
"""


class Launches(LatheTest):
    def values(self, kernel, *flags):
        return printed(self.lathe_json("run", HOPPER, "-k", kernel, "-n2", "--print", "y", *flags), "y")

    def test_shared_memory_above_48_kib(self):
        self.assertEqual(self.values("large_shared", "-a", "n=40000,x=iota:n,y=out:n", "-b256", "-g1", "-S4*n")[:2], [39999, 39998])

    def test_cluster(self):
        self.assertEqual(self.values("cluster_neighbour", "-a", "y=out:4", "-b1", "-g4", "--cluster", "2"), [1, 0, 3, 2])

    def test_cooperative(self):
        self.assertEqual(self.values("grid_reverse", "-a", "staged=scratch:3,y=out:3", "-b1", "-g3", "--cooperative"), [2, 1, 0])

    def test_tensor_map(self):
        self.assertEqual(self.values("store_box", "--let", "y=zeros<f32>:[3,8]", "-a", "map=tensormap:@y:[2,4]", "-b1", "-g1"),
                         [0] * 12 + [1, 2, 3, 4] + [0] * 4 + [5, 6, 7, 8])

    def test_textures_suit_the_way_that_they_are_read(self):
        flags = ("run", TEXTURES, "--let", "x=iota<f32>:3", "--let", "tens=fill<f32>:3:10", "-a", "y=out:4", "-b4", "-g1", "-n1", "--print", "y")
        for kernel, values, expected in (("sample", "t=iota<f32>:3", [0, 1, 2, 2]), ("fetch", "t=iota<f32>:3", [0, 1, 2, 0]),
                                         ("both", "t=texture:@x:nearest,u=texture:@tens:fetch", [10, 11, 12, 2]),
                                         ("plane", "t=iota<f32>:[2,3]", [3, 4, 5, 5])):
            with self.subTest(kernel):
                self.assertEqual(printed(self.lathe_json(*flags, "-k", kernel, "-a", values), "y"), expected)
        self.assertIn("would read zeros", self.lathe(*flags, "-k", "both", "-a", "t=texture:@x,u=texture:@x", code=2).stderr)
        self.assertNotIn("would read zeros", self.lathe(*flags, "-k", "both", "-a", "t=texture:@x:nearest,u=texture:@x:fetch").stderr)
        self.assertIn("reads by index", self.lathe(*flags, "-k", "both", "-a", "t=texture:@x:fetch:wrap,u=texture:@x", code=2).stderr)
        self.assertIn("takes neither", self.lathe(*flags, "-k", "fetch", "-a", "t=texture:@x:linear", code=2).stderr)
        self.assertIn("reads tex2D", self.lathe(*flags, "-k", "plane", "-a", "t=iota<f32>:6", code=2).stderr)

    def test_events_time_a_host_function(self):
        self.write("host.cu", SPIN_FROM_THE_HOST)
        self.write("host.yaml", "host: host.cu:spin_twice\nargs: {y: 'out:1'}\nsamples: 20\n")
        for timer, method in (("", "cupti"), ("events", "gated-events")):
            time = self.lathe_json("run", "host.yaml", env={"LATHE_TIMER": timer})["time"]
            self.assertEqual(time["method"], method)
            self.assertTrue(400e3 <= time["median_ns"] < 450e3, time)

    def test_a_time_includes_the_kernels_that_a_kernel_launches(self):
        self.write("parent.cu", SPIN_FROM_THE_HOST + "__global__ void parent(int *y) { spin<<<1, 1>>>(y); }\nvoid start(int *y) { parent<<<1, 1>>>(y); }")
        for flags in (("parent.cu", "-k", "parent", "-b1", "-g1"), ("--host", "parent.cu:start")):
            time = self.lathe_json("run", *flags, "-O", "-rdc=true", "-a", "y=out:1", "-n5")["time"]
            self.assertTrue(200e3 <= time["min_ns"] < 400e3, time)

    def test_debugger_stops_in_the_kernel(self):
        if not shutil.which("cuda-gdb"):
            self.skipTest("no cuda-gdb")
        done = self.lathe("run", ROOT / "examples/saxpy/saxpy.yaml", "-a", "n=77", "--debug",
                          *(f"--tool-option={word}" for word in ("-batch", "-ex", "print n", "-ex", "continue")))
        self.assertIn("$1 = 77", done.stdout, done.stderr)

    def test_ptx_and_the_summary(self):
        summary = self.lathe("run", ROOT / "examples/saxpy/saxpy.yaml", "-P").stdout
        for words in ("registers", "no spills", "limited by threads", "cupti, cold cache", "of the measured peak"):
            self.assertIn(words, summary)
        self.lathe("run", "saxpy.ptx", "-a", "0=2,1=3.0,2=iota<f32>:2,3=fill<f32>:2:1", "-b32", "-g1", "-n1", "--expect", "3=[1,4]")

    def test_large_buffers_on_every_route(self):
        cases = [("bounds.cu", "one_short_of_the_end", "x=random:n", "unwritten"), ("bounds.cu", "reads_past_the_end", "x=random:n", "out-of-bounds-read"),
                 ("bounds.cu", "writes_its_input", "x=random:n", "input-changed"), ("opencl.cl", "one_past_the_end", "x=normal:n", "out-of-bounds-write")]
        for file, kernel, data, kind in cases:
            for route in ([], ["--opencl"]) if file.endswith(".cu") else ([],):
                flags = ["run", GALLERY / file, "-k", kernel, "-a", f"n=3000001,{data},y=out:n", "-b256", "-on", "-n1", *route]
                result = self.lathe_json(*flags, "-a", "bug=1", code=1)
                self.assertEqual(([f["kind"] for f in result["findings"]], result["device"]["is_gpu"]), ([kind], True))

    def test_profile(self):
        if not shutil.which("ncu"):
            self.skipTest("no ncu")
        done = self.lathe("run", ROOT / "examples/saxpy/saxpy.yaml", "--profile", code=None)
        if "ERR_NVGPUCTRPERM" in done.stdout + done.stderr:
            self.skipTest("this user may not read the GPU's counters")
        self.assertEqual((done.returncode, done.stdout.count('Profiling "')), (0, 1), done.stdout + done.stderr)


if __name__ == "__main__":
    main(needs_gpu=True)
