"""Paths and names with quotes, spaces, `<`, `$(...)` or a leading `=` stay text, in every command and every format."""

import csv
import json
import shutil
import xml.etree.ElementTree as ElementTree

from support import BIN, ROOT, LatheTest, main

FORMATS = ROOT / "tests/formats"
# A shell that met this would leave a file behind.
ODD = "=a 'b\" <c&; $(touch ran) `touch ran` %s #é"

SOURCES = {
    ".cl": '#include "factor.h"\nkernel void scale(global float *y) { y[get_global_id(0)] *= FACTOR; }\n',
    ".cu": '#include "factor.h"\n__global__ void scale(float *y) { y[threadIdx.x] *= FACTOR; }\n',
    ".c": '#include "factor.h"\nvoid twice(float *y) { for (int i = 0; i < 4; i++) y[i] *= FACTOR; }\n',
    ".py": "def twice(y): return 2 * y\n",
}
MAIN = "int main() { float *y; cudaMalloc(&y, 16); cudaMemset(y, 0, 16); scale<<<1, 4>>>(y); return cudaDeviceSynchronize(); }\n"
LAUNCH = ("-a", "y=iota:4", "-b4", "-g1", "-n1")


class OddNames(LatheTest):
    def setUp(self):
        super().setUp()
        self.base = f"{ODD}/{ODD}"
        self.write(f"{ODD}/factor.h", "#define FACTOR 2\n")
        for extension, text in SOURCES.items():
            self.write(self.base + extension, text)

    def tearDown(self):
        self.assertEqual(list(self.folder.rglob("ran")), [])

    def read(self, extension):
        return (self.folder / (self.base + extension)).read_text()

    def cells(self):
        return [cell for row in csv.reader(self.read(".csv").splitlines()) for cell in row]

    def test_run_and_its_saved_case(self):
        for source, reference in ((".cl", ".py"), (".cu", ".c")):
            self.lathe("run", self.base + source, *LAUNCH, "--opencl", "--reference", self.base + reference, "--output", f"y={self.base}.npy",
                       "--json", self.base + ".json", "--save-case", self.base + ".yaml", "-W")
            self.assertEqual(json.loads(self.read(".json"))["source"], self.base + source)
            result = self.lathe_json("run", self.base + ".yaml", "--opencl", "--output", "y=/dev/null", "--expect", f"y={self.base}.npy")
            self.assertEqual(len(result["checked_against"]), 2)
        self.assertEqual(self.lathe_json("compare", self.base + ".json", self.base + ".json")["a"]["source"], self.base + ".cu")

    def test_nvidias_compilers(self):
        if not shutil.which("nvcc"):
            self.skipTest("no nvcc")
        self.assertIn("double quote", self.lathe("inspect", self.base + ".cu", "--arch", "sm_90", code=2).stderr)
        odd = ODD.replace('"', "")
        self.write(f"{odd}/factor.h", "#define FACTOR 2\n")
        for text in (SOURCES[".cu"], SOURCES[".cu"] + MAIN):  # NVRTC, then nvcc
            self.write(f"{odd}.cu", text)
            report = self.lathe_json("inspect", f"{odd}.cu", "--arch", "sm_90", "-I", odd, "-D", "TEXT=$(touch ran)",
                                     env={"TMPDIR": str(self.folder / odd)})
            self.assertEqual([kernel["name"] for kernel in report["kernels"]], ["scale"])

    def test_a_kernel_name_is_no_code(self):
        for name in (ODD, "scale<$(touch ran)>", "scale>; int x<1>"):
            self.assertIn(self.lathe("run", self.base + ".cu", "-k", name, *LAUNCH, code=None).returncode, (2, 3))

    def test_bench_and_plot(self):
        shutil.copy(FORMATS / "suite/scale.cl", self.folder / ODD)
        self.write(f"{ODD}/suite.yaml", json.dumps({
            "lathe": 1, "suite": ODD, "description": ODD, "dimensions": ["n"], "sizes": [64],
            "case": {"source": "scale.cl", "block": 64, "overall": "n", "args": {"x": "random:n", "y": "out:n"}},
            "kernels": [{"name": ODD, "kernel": "simple", "description": ODD}]}))
        self.lathe("bench", ODD, "-n7", "--json", self.base + ".json", "--csv", self.base + ".csv")
        self.assertIn("'" + ODD, self.cells())
        self.lathe("plot", self.base + ".json", "-o", self.base + ".svg")
        ElementTree.fromstring(self.read(".svg"))

    def test_tune(self):
        self.lathe("tune", self.base + ".cl", "-a", "y=iota:4", "-b4", "-g1", "-D", "USED=NAME", "--param", "NAME==a<b,@c",
                   "--json", self.base + ".json", "--csv", self.base + ".csv", "--log", self.base + ".jsonl")
        self.assertIn(json.loads(self.read(".json"))["best"]["NAME"], ("=a<b", "@c"))
        self.assertLessEqual({"'=a<b", "'@c"}, set(self.cells()))

    def test_cc_and_capture(self):
        self.write(self.base + " main.cu", SOURCES[".cu"] + MAIN)
        self.run_program(BIN / "cocl", self.base + " main.cu", "-o", self.base)
        self.lathe("capture", "--into", self.base + " cases", "--", self.base, ODD)
        self.assertEqual(self.lathe_json("run", self.base + " cases/scale/case.yaml", "-n1")["findings"], [])

    def test_fuse(self):
        self.write(self.base + ".cu", (FORMATS / "fuse-1/chain.cu").read_text())
        self.lathe("fuse", self.base + ".cu", "--until", "search")
        self.lathe("fuse", self.base + ".cu", "--from", "search")
        self.assertIn("ran) `touch ran`", (self.folder / f"{ODD}.fuse/oeg.dot").read_text())
        if shutil.which("dot"):
            picture = ElementTree.parse(self.folder / f"{ODD}.fuse/oeg.svg")
            self.assertTrue(any(ODD in text for text in picture.getroot().itertext()))
        self.run_program(BIN / "cocl", "-c", f"{ODD}.new.cu", "-o", "fused.o")


if __name__ == "__main__":
    main()
