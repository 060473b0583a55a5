"""Capture through the CUDA driver: nvcc's programs, cuBLAS, NVRTC, PyTorch and Triton."""

import importlib.util
import sys

import test_capture
from support import main
from test_capture import HERE, CaptureTest


class Native(test_capture.Translated):
    BUILD = ["nvcc", "-arch=native", HERE / "cuda_application.cu"]


class Driver(CaptureTest):
    BUILD = ["nvcc", "-arch=native", HERE / "driver_application.cu", "-lcuda"]

    def test_textures_kinds_of_memory_and_shapes(self):
        report = self.capture(code=2).stderr
        self.assertRegex(report, "layered is not captured: argument 0 is a texture with layers")
        self.assertRegex(report, "by_hand is not captured: it is skipped")
        self.assertNotIn("warning", report)
        self.assertEqual(self.cases(), ["doubled", *(f"doubled-{number}" for number in range(2, 6)),
                                        "fetched", "filtered", "painted", "pitched", "roomy", "together"])
        for name in self.cases():
            with self.subTest(name):
                self.replay(name)


class Libraries(CaptureTest):
    BUILD = ["nvcc", "-arch=native", HERE / "library_application.cu", "-lcublas", "-lnvrtc", "-lcuda"]

    def test_cublas_nvrtc_and_graphs(self):
        self.assertRegex(self.capture(code=2).stderr, "in_graph is not captured: it is skipped")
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
