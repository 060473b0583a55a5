"""What needs the CUDA driver, and the checks as they run on a GPU: on large buffers, by kernels."""

import shutil

from support import ROOT, LatheTest, main
from test_values import printed

HOPPER = ROOT / "tests/run/kernels/hopper.cu"
GALLERY = ROOT / "tests/run/gallery"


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
