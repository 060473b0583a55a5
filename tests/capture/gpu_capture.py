"""Capture through the CUDA driver: nvcc's programs, cuBLAS, NVRTC, PyTorch and Triton."""

import importlib.util
import sys

import slow_trimming
import test_capture
import test_steps
from support import LatheTest, main
from test_capture import HERE, CaptureTest


class Native(test_capture.Translated):
    BUILD = ["nvcc", "-arch=native", HERE / "cuda_application.cu"]


class NativeSteps(test_steps.Steps):
    BUILD = ["nvcc", "-arch=native", HERE / "solver_application.cu"]

    def test_streams_become_queues(self):
        self.capture("--step", "--range", "late", arguments=["copies"])
        relax, copy = self.case("step")["launches"][3:5]
        self.assertEqual((copy["queue"], copy["after"]), (1, [relax["name"]]))

    def test_a_launch_inside_a_graph(self):
        alone = self.run_program(self.application, "graph").stdout
        self.assertEqual(self.capture("-k", "relax", "--launch", "7", arguments=["graph"]).stdout, alone)
        self.assertEqual(self.case("relax")["expect"]["relaxations"], "bytes:07000000")
        self.replay("relax")


class NativeTrimming(slow_trimming.Trimming):
    BUILD = ["nvcc", "-arch=native", HERE / "solver_application.cu"]
    POOL = "huge"


class Driver(CaptureTest):
    BUILD = ["nvcc", "-arch=native", HERE / "driver_application.cu", "-lcuda"]

    def test_textures_kinds_of_memory_and_shapes(self):
        report = self.capture("--launch", "1", code=2).stderr
        self.assertRegex(report, "layered is not captured: argument 0 is a texture with layers")
        self.assertNotIn("warning", report)
        self.assertEqual(self.cases(), ["by_hand", "doubled", *(f"doubled-{number}" for number in range(2, 6)),
                                        "fetched", "filtered", "painted", "pitched", "roomy", "together"])
        for name in self.cases():
            with self.subTest(name):
                self.replay(name)


class TakenAddress(LatheTest):
    def test_another_worker_is_tried(self):
        self.write("k.cu", "__global__ void k(size_t *x) { *x = (size_t)x >> 32; }")
        self.write("case.yaml", """{lathe: 1, source: k.cu, block: 1, grid: 1, args: {x: "out:1"}, expect: {x: "[0x6000]"},
                                    parameters: {x: {address: 0x600000000000}}}""")
        self.write("squat.c", """#include <string.h>
            #include <sys/mman.h>
            #include <unistd.h>
            __attribute__((constructor)) static void squat(int count, char **words) {
                if (count > 1 && !strcmp(words[1], "worker") && (!unlink("once") || !access("always", F_OK)))
                    mmap((void *)0x600000000000, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            }""")
        self.run_program("cc", "-shared", "-fPIC", "squat.c", "-o", "squat.so")
        marker = self.write("once", "")
        self.lathe("run", "case.yaml", "-n1", env={"LD_PRELOAD": "./squat.so"})
        self.assertFalse(marker.exists())
        self.write("always", "")
        self.assertIn("uses that address", self.lathe("run", "case.yaml", "-n1", env={"LD_PRELOAD": "./squat.so"}, code=4).stderr)


class Libraries(CaptureTest):
    BUILD = ["nvcc", "-arch=native", HERE / "library_application.cu", "-lcublas", "-lnvrtc", "-lcuda"]

    def test_cublas_nvrtc_and_graphs(self):
        self.capture()
        self.replay("in_graph")
        self.replay(next(name for name in self.cases() if "gemm" in name.lower() or "Kernel" in name))
        self.replay("made")
        self.replay("made", "-s", "my cases/made/source.cu")

    def test_pytorch_and_triton(self):
        if not importlib.util.find_spec("triton"):
            self.skipTest("PyTorch and Triton are not installed")
        self.lathe("capture", "-k", "layer_norm_grad*", "-k", "*multi_tensor_apply*Sqrt*", "-k", "triton_*", "--launch", "2-3", "--into", "my cases", "--",
                   sys.executable, HERE / "training_step.py", "2", "triton")
        for start in ("layer_norm_grad", "multi_tensor", "triton_scale.2", "triton_scale.3"):
            with self.subTest(start):
                self.replay(next(name for name in self.cases() if name.startswith(start)))


if __name__ == "__main__":
    main(needs_gpu=True)
