"""The CUDA driver's route, from the command line down, on the stand-in driver."""

import struct

from fake_cuda import KERNEL_NS, FakeCudaTest
from support import BUILD, ROOT, main

KERNELS = """
#include <cassert>

struct Affine { float scale; short shift; };

extern "C" __global__ void affine(float *y, const float *x, Affine f, char sign, long long n) {
    long long i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = sign * (f.scale * x[i] + f.shift);
}

extern "C" __global__ void count(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x; }

extern "C" __global__ void insist(int *out) { assert(out[0] == 1); }
"""
COUNT = ["run", "k.cu", "-k", "count", "-a", "out=out:64", "-b", "64", "-g", "1"]


class CudaRoute(FakeCudaTest):
    def setUp(self):
        super().setUp()
        self.write("k.cu", KERNELS)

    def complaint(self, *args, code, env=None):
        done = self.lathe(*args, code=code, env=env)
        return done.stdout + done.stderr


class Suites(CudaRoute):
    def run_suites(self, env):
        (self.folder / "tests").symlink_to(ROOT / "tests")
        for suite in ("backend", "queues"):
            said = self.run_program(BUILD / f"tests/device_test_{suite}", "cuda", env=env).stdout
            self.assertIn("Stand-in GPU, route cuda", said)

    def test_timed_by_cupti(self):
        self.run_suites({})

    def test_timed_by_events(self):
        self.run_suites({"LATHE_TIMER": "events"})


class Devices(CudaRoute):
    def test_the_gpu_is_listed_and_is_the_default(self):
        report = self.lathe_json("devices")
        gpu = report["devices"][0]
        self.assertEqual(
            (gpu["id"], gpu["name"], gpu["arch"], gpu["driver"]), ("cuda:0", "Stand-in GPU", "sm_80", "12.8")
        )
        self.assertEqual(report["defaults"]["cuda"], {"id": "cuda:0", "route": "cuda"})

    def test_a_driver_that_does_not_start_gives_way_to_translation(self):
        broken = {"FAKE_CUDA_FAIL": "cuInit=100"}
        self.assertEqual(self.lathe_json("devices", env=broken)["defaults"]["cuda"]["route"], "translated")
        self.assertIn("CUDA_ERROR_NO_DEVICE", self.complaint(*COUNT, "--cuda", code=2, env=broken))


class Launches(CudaRoute):
    AFFINE = ["run", "k.cu", "-k", "affine", "-a", "f={2.5,-3}", "-a", "sign=-1", "-b", "128", "-o", "n", "-n", "1"]

    def affine(self, size, expected, **settings):
        self.write(
            "reference.c",
            "typedef struct { float scale; short shift; } Affine;\n"
            "void reference(float *y, const float *x, Affine f, char sign, long long n) {\n"
            f"    for (long long i = 0; i < n; i++) y[i] = {expected};\n}}\n",
        )
        sizes = ["-a", f"n={size}", "-a", "x=random:n", "-a", "y=out:n"]
        return self.lathe_json(*self.AFFINE, *sizes, "--reference", "reference.c", **settings)

    def test_arguments_reach_the_driver_as_the_kernel_declares_them(self):
        result = self.affine(300, "3 - 2.5f * x[i]")
        self.assertEqual((result["status"], result["device"]["route"]), ("ok", "cuda"))

        grid, block, shared, y, x, f, sign, n = self.launches("affine")[0]
        self.assertEqual((grid, block, shared), ("3,1,1", "128,1,1", "0"))
        self.assertEqual((f[:12], sign, n), (struct.pack("<fh", 2.5, -3).hex(), "ff", struct.pack("<q", 300).hex()))
        self.assertNotEqual(x, y)

    def test_large_buffers_are_made_and_checked_by_the_helper_kernels(self):
        self.assertEqual(self.affine(1 << 18, "3 - 2.5f * x[i]")["status"], "ok")
        self.assertTrue(self.launches("lathe_make") and self.launches("lathe_scan"))

        wrong = self.affine(1 << 18, "3 - 2.5f * x[i] + (i == 200000)", code=1)
        self.assertIn("y[200000]", str(wrong["findings"]))

    def test_shared_memory_past_48_kib_is_asked_for(self):
        self.lathe(*COUNT, "-n", "1", "--shared", "100000")
        self.assertEqual(self.launches("count")[0][2], "100000")
        self.assertIn("too much shared memory", self.complaint(*COUNT, "--shared", "200000", code=4))


class Errors(CudaRoute):
    def test_each_of_the_drivers_errors_has_its_status_and_its_words(self):
        for failure, code, words in [
            ("cuDevicePrimaryCtxRetain=2", 2, "cannot open the GPU: out of memory (CUDA_ERROR_OUT_OF_MEMORY)"),
            ("cuModuleLoadDataEx=209", 2, "another architecture than that of Stand-in GPU, which is sm_80"),
            ("cuMemAlloc_v2=2", 4, "too little device memory"),
            ("cuLaunchKernelEx=1", 4, "cannot launch the kernel: invalid argument"),
            ("cuLaunchKernelEx=12345", 4, "cannot launch the kernel: CUDA error 12345"),
            ("cuCtxSynchronize=700", 4, "a kernel faulted: it read or wrote an illegal address"),
            ("cuCtxSynchronize=716", 4, "a kernel faulted: it used a misaligned address"),
        ]:
            with self.subTest(failure):
                self.assertIn(words, self.complaint(*COUNT, code=code, env={"FAKE_CUDA_FAIL": failure}))

    def test_a_failed_assert_is_a_fault(self):
        said = self.complaint("run", "k.cu", "-k", "insist", "-a", "out=zeros:1", "-b", "1", "-g", "1", code=4)
        self.assertIn("a device-side assert failed", said)


class Timer(CudaRoute):
    def time(self, *args, env=None):
        return self.lathe_json(*COUNT, *args, env=env)["time"]

    def test_cupti_sees_neither_the_gate_nor_the_clearing_of_the_cache(self):
        time = self.time("-n", "3")
        self.assertEqual((time["method"], time["cache"], time["samples_ns"]), ("cupti", "cold", [KERNEL_NS] * 3))
        self.assertEqual(len(self.launches("lathe_gate")), 3)

    def test_events_take_over_where_cupti_cannot_record(self):
        for env in [
            {"LATHE_TIMER": "events"},
            {"FAKE_CUDA_CUPTI": "silent"},
            {"FAKE_CUDA_FAIL": "cuptiActivityRegisterCallbacks=39"},
            {"FAKE_CUDA_FAIL": "cuptiActivityEnable=39"},
        ]:
            with self.subTest(env):
                time = self.time("-n", "3", env=env)
                self.assertEqual((time["method"], time["samples_ns"]), ("gated-events", [KERNEL_NS] * 3))

    def test_a_time_that_was_lost_is_not_reported(self):
        for env, words in [
            ({"FAKE_CUDA_CUPTI": "lossy"}, "CUPTI lost the time of a launch"),
            ({"LATHE_TIMER": "events", "FAKE_CUDA_FAIL": "cuEventRecord@2=1"}, "cannot record an event"),
            ({"LATHE_TIMER": "events", "FAKE_CUDA_FAIL": "cuEventElapsedTime=1"}, "cannot read the timer"),
        ]:
            with self.subTest(env):
                result = self.lathe_json(*COUNT, code=4, env=env)
                self.assertNotIn("time", result)
                self.assertIn(words, result["error"])

    def test_samples_at_a_low_clock_are_dropped(self):
        self.assertEqual(self.time(env={"FAKE_CUDA_CLOCKS": "1400,900,1000,1100,1400"})["throttled_samples"], 2)

    def test_samples_are_kept_where_the_clock_is_unknown(self):
        env = {"FAKE_CUDA_CLOCKS": "900", "FAKE_CUDA_FAIL": "nvmlInit_v2=9"}
        self.assertEqual(self.time(env=env)["throttled_samples"], 0)


class Capture(CudaRoute):
    def test_a_launch_of_another_program_is_captured_and_replayed(self):
        (self.folder / "tests").symlink_to(ROOT / "tests")
        self.lathe(
            "capture",
            "-k",
            "churn",
            "--launch",
            "1",
            "--into",
            "cases",
            "--",
            BUILD / "tests/device_test_queues",
            "cuda",
        )

        [case] = (self.folder / "cases").glob("*/case.yaml")
        result = self.lathe_json("run", case, "-n", "1")
        self.assertEqual((result["status"], result["device"]["name"]), ("ok", "Stand-in GPU"))
        self.assertEqual(self.launches("_Z5churnPji")[0][-1], struct.pack("<i", 2000000).hex())


if __name__ == "__main__":
    main()
