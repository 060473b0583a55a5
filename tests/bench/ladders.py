"""What the tests of the two ladders share."""

from support import ROOT, LatheTest

GEMM = ["cublas", "naive", "global_memory_coalescing", "shared_memory_cache_blocking", "1D_block_tiling",
        "2D_block_tiling", "vectorized_2D_block_tiling", "double_buffering", "bank_conflict_avoiding", "warp_tiling"]
REDUCE = ["baseline", "shared_memory", "multiple_add", "warp_unrolling", "warp_shuffle_down"]


class LadderTest(LatheTest):
    def assert_right(self, suite, kernels, sizes, *args):
        report = self.lathe_json("bench", suite, *kernels, "--no-baseline", "--check-only", "--sizes", ",".join(sizes),
                                 *args)
        self.assertEqual([[(run["name"], run["status"]) for run in entry["kernels"]] for entry in report["sizes"]],
                         [[(name, "ok") for name in kernels]] * len(sizes))
        for entry in report["sizes"]:
            for run in entry["kernels"]:
                self.assertTrue(run["result"]["checked_against"])
        return report

    def assert_only_sound_passes(self, suite, *args):
        report = self.lathe_json("bench", ROOT / "tests" / "bench" / suite, "--check-only", *args, code=1)
        runs = {run["name"]: run for run in report["sizes"][0]["kernels"]}
        self.assertEqual({name: run["status"] for name, run in runs.items()},
                         {name: "ok" if name == "sound" else "check-failed" for name in runs})
        return runs

    def assert_right_off_alignment(self, gemm_kernels, reduce_kernels):
        self.assert_right("gemm", gemm_kernels, ["132x136x20"], "--data", "normal", "--let",
                          "a=normal<f32>:M*K+1", "--let", "A=@a+1", "--let", "b=normal<f32>:K*N+2", "--let", "B=@b+2",
                          "--let", "c=zeros<f32>:M*N+3", "--let", "C=@c+3")
        for offset in (1, 2, 3):
            self.assert_right("reduce", reduce_kernels, ["1", "2", "7", "5003"], "--data", "integers", "--let",
                              f"all=integers<f32>:n+{offset}:-3:4:2", "--let", f"x=@all+{offset}")
