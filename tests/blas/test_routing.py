"""Which calls the preloaded library takes, what it hands to the kernels, and what it reports. It needs no GPU."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support import BUILD, ROOT, LatheTest, main

HERE = Path(__file__).parent
A, B, C, D = 0x1000, 0x2000, 0x3000, 0x4000
TRANSA, TRANSC, EPILOGUE, BIAS, SM_COUNT_TARGET = 3, 5, 7, 8, 15


class RoutingTest(LatheTest):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.fakes = Path(scratch.name)
        words = ["cc", "-shared", "-fPIC", "-I", ROOT / "blas", HERE / "fake_libraries.c"]
        subprocess.run([*words, "-o", cls.fakes / "libcublas.so.13"], check=True)
        (cls.fakes / "libcuda.so.1").symlink_to("libcublas.so.13")

    def call(self, *calls, first_preloaded=None, **settings):
        """Gives what became of each call, and the report."""
        env = {
            "LD_LIBRARY_PATH": str(self.fakes),
            "LATHE_BLAS_KERNELS": str(self.fakes / "libcublas.so.13"),
            **settings,
        }
        command = [sys.executable, "-S", HERE / "calls.py", json.dumps(calls)]
        if first_preloaded:
            command = ["sh", "-c", 'LD_PRELOAD="$0:$LD_PRELOAD" "$@"', first_preloaded, *command]
        done = self.lathe("apply", "--blas", "--", *command, env=env)
        outcomes = [{}]
        for line in done.stdout.splitlines():
            outcomes[-1].update(json.loads(line))
            if "status" in outcomes[-1]:
                outcomes.append({})
        self.assertEqual(len(outcomes), len(calls) + 1)
        return outcomes[:-1], done.stderr

    def assert_passed_on(self, reason, *calls, **settings):
        outcomes, report = self.call(*calls, FAKE_STATUS="7", **settings)
        for call, outcome in zip(calls, outcomes):
            self.assertIn("cublas", outcome, call)
            self.assertEqual(outcome["status"], 7, call)
        self.assertIn(f"took 0 of {len(calls)} matrix products", report)
        self.assertRegex(report, f" {len(calls)} went to cuBLAS: .*{reason}")
        return report

    def test_arguments_reach_the_kernels(self):
        (plain, wide, complex_, strided), report = self.call(
            {"ops": [1, 0], "stream": 5, "math": 16},
            {"name": "cublasSgemm_v2_64", "pointer_mode": 1, "alpha": 0},
            {"name": "cublasCgemmEx", "ops": [0, 2], "types": [4, 4, 4]},
            {"name": "cublasGemmStridedBatchedEx_64"},
        )
        self.assertEqual(report, "lathe: took 4 of 4 matrix products from cuBLAS\n")
        self.assertEqual((plain["size"], plain["stream"], plain["status"]), ([1280, 1536, 1024, 1], 5, 0))
        self.assertEqual([plain[x] for x in "abcd"], [[A, 2000, 0, 1], [B, 2001, 0, 0], *[[C, 2002, 0, 0]] * 2])
        self.assertNotIn("cublas", plain)
        self.assertEqual((plain["device_scalars"], wide["device_scalars"]), (0, 1))
        self.assertEqual((plain["complex"], complex_["complex"], complex_["b"][3]), (0, 1, 2))
        self.assertEqual([strided["size"][3]] + [strided[x][2] for x in "abd"], [3, 10**10, 0, 3 * 10**10])

    def test_matmul(self):
        (fused, rows, mixed, no_c), _ = self.call(
            {"matmul": {"operation": {TRANSA: 1, EPILOGUE: 36, BIAS: 0x5000}, "a_shape": [1024, 1280]}},
            {"matmul": {"orders": [1, 1, 1, 1]}},
            {"matmul": {"orders": [1, 0, 0, 0]}},
            {"matmul": {"c": 0}},
        )
        self.assertEqual((fused["activation"], fused["bias"][0], fused["stream"]), (2, 0x5000, 77))
        self.assertEqual([fused[x] for x in "acd"], [[A, 2000, 0, 1], [C, 2002, 0, 0], [D, 2003, 0, 0]])
        self.assertEqual(rows["size"], [1536, 1280, 1024, 1])
        self.assertEqual((rows["a"], rows["b"]), ([B, 2001, 0, 0], [A, 2000, 0, 0]))
        self.assertEqual((mixed["size"], mixed["a"][3], mixed["b"][3]), ([1280, 1536, 1024, 1], 1, 0))
        self.assertEqual(no_c["d"][0], D)

    def test_an_algorithm_that_suits_its_workspace(self):
        _, report = self.call({"matmul": {"algorithm": [0, 4096], "workspace": [0x5000, 4096]}})
        self.assertIn("took 1 of 1", report)

    def test_multiprocessors_that_the_caller_keeps_back(self):
        outcomes, _ = self.call({}, {"target": 100}, {"matmul": {"operation": {SM_COUNT_TARGET: 90}}})
        self.assertEqual([outcome["multiprocessors"] for outcome in outcomes], [0, 100, 90])

    def test_functions_taken_from_dlsym(self):
        """Also behind the library that wraps the driver's launches, which has a dlsym of its own."""
        for preloaded in ("", str(BUILD / "lib/liblathe_interpose.so")):
            with self.subTest(preloaded):
                calls = [{}, {"matmul": {}}, {"math": 3}]
                (gemm, matmul, tf32), report = self.call(*calls, BY_DLSYM="1", first_preloaded=preloaded)
                self.assertIn("took 2 of 3", report)
                self.assertEqual((gemm["a"][0], matmul["d"][0], tf32["cublas"]), (A, D, "cublasSgemm_v2"))

    def test_bad_input_gets_the_status_of_cublas(self):
        self.assert_passed_on(
            "invalid",
            {"no_handle": True},
            {"ops": [3, 0]},
            {"size": [-1, 1536, 1024]},
            {"size": [1280, 1536, 0]},
            {"ld": [1279, 2000, 2000]},
            {"ops": [1, 0], "ld": [1023, 2000, 2000]},
            {"ld": [2000, 2000, 1279]},
            {"alpha": None},
            {"a": 0},
            {"a": A + 2},
            {"a": C},
            {"name": "cublasCgemm_v2", "a": A + 4},
            {"name": "cublasSgemmStridedBatched", "batches": -1},
            {"name": "cublasSgemmStridedBatched", "strides": [0, 0, 0]},
            {"matmul": {"a_shape": [1280, 1000]}},
            {"matmul": {"batches": [2, 1, 1, 1]}},
            {"matmul": {"c": D}},
            {"matmul": {"algorithm": [15, 0]}},
            {"matmul": {"algorithm": [0, 4097], "workspace": [0x5000, 4096]}},
            {"matmul": {"workspace": [0x5004, 4096]}},
            {"matmul": {"workspace": [0, 4096]}},
        )

    def test_the_callers_choice_of_arithmetic(self):
        self.assert_passed_on(
            "chose the arithmetic",
            *[{"math": mode} for mode in (1, 2, 3, 4, 19)],
            *[{"name": "cublasGemmEx", "compute": compute} for compute in (69, 74, 77)],
            {"name": "cublasGemmEx", "algorithm": 5},
            {"matmul": {"operation": {0: 77}}},
        )

    def test_other_types(self):
        self.assert_passed_on(
            "not FP32",
            {"name": "cublasGemmEx", "types": [14, 14, 14]},
            {"name": "cublasSgemmEx", "types": [2, 2, 0]},  # counted once, though cuBLAS passes it to cuBLASLt
            {"name": "cublasCgemmEx", "types": [0, 0, 0]},
            {"matmul": {"element": 2}},
        )

    def test_missing_features(self):
        self.assert_passed_on(
            "that Lathe lacks",
            *[
                {"matmul": {"operation": {key: value}}}
                for key, value in [(EPILOGUE, 160), (EPILOGUE, 4), (2, 2), (17, A)]
            ],
            {"matmul": {"operation": {TRANSC: 1}}},
            {"matmul": {"operation": {BIAS: 0x5000}}},
            {"matmul": {"operation": {EPILOGUE: 2, BIAS: 0x5000}}},
            {"matmul": {"operation": {EPILOGUE: 2}, "element": 4}},
            {"matmul": {"orders": [2, 0, 0, 0]}},
        )

    def test_shapes_that_cublas_does_better(self):
        self.assert_passed_on("too small", {"size": [64, 64, 64]}, {"alpha": 0})
        big = [9000] * 3
        self.assert_passed_on(
            "more accurate",
            {"size": [4096, 4096, 16], "ld": big},
            {"size": [4096, 1, 8192], "ld": big},
            {"size": [768, 768, 256]},
            {"size": [8192, 16, 4096], "ld": big},
        )

    def test_what_the_machine_cannot_do(self):
        self.assert_passed_on("not a Hopper", {}, FAKE_MAJOR="8")
        self.assert_passed_on("workspace", {}, FAKE_VERDICT="8")
        report = self.assert_passed_on("could not be built", {}, {}, LATHE_BLAS_KERNELS="/no/such.so")
        self.assertEqual(report.count("/no/such.so"), 1, report)

    def test_a_failed_launch_is_not_run_again(self):
        (outcome,), report = self.call({}, FAKE_VERDICT="10")
        self.assertEqual((outcome["status"], "cublas" in outcome), (13, False))
        self.assertIn("1 failed to launch", report)

    def test_settings(self):
        (outcome,), report = self.call({}, LATHE_BLAS_REPORT="0", LATHE_BLAS_WORKSPACE_MB="3")
        self.assertEqual((outcome["workspace"], report), (3 << 20, ""))
        report = self.assert_passed_on("could not be built", {}, LATHE_BLAS_WORKSPACE_MB="lots")
        self.assertIn("LATHE_BLAS_WORKSPACE_MB is 'lots'", report)

    def test_a_program_without_cublas_is_left_alone(self):
        done = self.lathe("apply", "--blas", "--", "sh", "-c", "echo out; exit 5", code=5)
        self.assertEqual((done.stdout, done.stderr), ("out\n", ""))

    def test_only_cublas_names_are_exported(self):
        names = self.run_program("nm", "-D", "--defined-only", "-j", BUILD / "lib/liblathe_blas.so").stdout.split()
        others = [name for name in names if not name.startswith(("cublas", "__start_", "__stop_"))]
        self.assertEqual(others, ["dlsym", "lathe_blas_calls_taken"])


if __name__ == "__main__":
    main()
