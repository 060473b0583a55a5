"""The counts of `lathe explain` are those that can be worked out by hand."""

import unittest

from explaining import HAS_NVCC, KERNELS, ExplainTest, line_with
from support import main

TWO_WARPS = ("-b", 64, "-g", 1)


class Counts(ExplainTest):
    def test_sectors(self):
        for stride, shift, per_warp in [(1, 0, 4), (1, 1, 5), (2, 0, 8), (8, 0, 32), (100, 0, 32), (0, 0, 1)]:
            counts = self.counts("strided", f"stride={stride},shift={shift},in=random:6400,out=out:64", *TWO_WARPS)
            self.assertEqual((counts["load_sectors"], counts["store_sectors"]), (2 * per_warp, 8), (stride, shift))

    def test_bank_conflicts(self):
        for stride, ways in [(0, 1), (1, 1), (2, 2), (3, 1), (8, 8), (32, 32), (33, 1)]:
            counts = self.counts("banks", f"stride={stride},out=out:32", "-b", 32, "-g", 1)
            self.assertEqual(counts["bank_conflicts"], ways - 1, stride)

    def test_a_sample_stands_for_the_grid(self):
        explanation = self.explain(
            KERNELS, "-k", "saxpy", "-a", "n=1<<26,a=2,x=random:n,y=random:n", "-b", 256, "-o", "n"
        )
        counts = explanation["counts"]
        self.assertLess(counts["sampled_blocks"], counts["blocks"])
        self.assertEqual((counts["load_sectors"], counts["store_sectors"]), (1 << 24, 1 << 23))
        self.assertEqual(explanation["work"], {"bytes": 12 << 26, "flops": 2 << 26, "arithmetic": "FP32"})

    def test_the_first_and_the_last_block_stand_for_themselves(self):
        for chosen in ("0", "n-1"):
            values = f"n=1<<20,chosen={chosen},in=random:n,out=out:1"
            explanation = self.explain(KERNELS, "-k", "one_does_all", "-a", values, "-b", 256, "-o", "n")
            self.assertEqual((explanation["counts"]["load_sectors"], explanation["work"]["flops"]), (1 << 20, 1 << 20))
            self.assertEqual(explanation["causes"][0]["kind"], "imbalance")
            self.assertGreater(explanation["time_ns"], 2e6)

    def test_addresses_from_data(self):
        self.write("index.bin", b"".join((8 * i).to_bytes(4, "little") for i in range(64)))
        for index, sectors in [("iota:64", 8), ("zeros:64", 2), ("index.bin", 64)]:
            counts = self.counts("gather", f"index={index},in=random:512,out=out:64", *TWO_WARPS)
            self.assertEqual(counts["load_sectors"], 8 + sectors, index)

    def test_addresses_from_a_constant(self):
        counts = self.counts("by_constant", "chosen_stride=[4],in=random:256,out=out:64", *TWO_WARPS)
        self.assertEqual(counts["load_sectors"], 32)

    def test_an_address_that_takes_every_way(self):
        explanation = self.explain(
            KERNELS, "-k", "roundabout", "-a", "four=4,scratch=scratch:64,in=random:512,out=out:64", *TWO_WARPS
        )
        row = next(row for row in explanation["lines"] if row["line"] == line_with(KERNELS, "in[doubled("))
        self.assertEqual(row["load_sectors"], 8 + 64)
        self.assertEqual(explanation["work"]["bytes"], 3 * 64 * 4)  # `scratch` is only read back
        self.assertFalse([sentence for sentence in explanation["missing"] if "registers" not in sentence])

    def test_lanes_meet_again_after_a_loop(self):
        explanation = self.explain(KERNELS, "-k", "triangle", "-a", "in=random:32,out=out:32", "-b", 32, "-g", 1)
        self.assertEqual((explanation["counts"]["load_sectors"], explanation["counts"]["store_sectors"]), (31, 4))
        self.assertEqual(explanation["work"]["flops"], 31 * 32 // 2)

    def test_a_wait_for_another_block_ends(self):
        explanation = self.explain(KERNELS, "-k", "relay", "-a", "flags=zeros:64", "-b", 32, "-g", 64)
        self.assertEqual(explanation["counts"]["store_sectors"], 64)
        self.assertIn("blocks wait for each other", " ".join(explanation["missing"]))

    def test_without_nvidias_toolkit(self):
        (self.folder / "toolkit").mkdir()
        flags = ["-k", "banks", "-a", "stride=8,out=out:32", "-b", 32, "-g", 1]
        explanation = self.explain(KERNELS, *flags, env={"CUDA_ROOT": str(self.folder / "toolkit")})
        self.assertIn("clang", explanation["result"]["compiler"])
        self.assertEqual(explanation["counts"]["bank_conflicts"], 7)
        self.assertIn("registers and spills are not known", " ".join(explanation["missing"]))

    @unittest.skipUnless(HAS_NVCC, "needs nvcc")
    def test_the_ptx_in_a_cubin(self):
        self.run_program("nvcc", "-arch=sm_90", "-cubin", "-lineinfo", KERNELS, "-o", "lines.cubin")
        values = "0=8192,1=random<f32>:1<<26,2=out<f32>:1<<26"
        explanation = self.explain("lines.cubin", "-k", "both", "-a", values, "-b", "32,32", "-g", "256,256")
        found = {cause["kind"]: (cause["file"], cause["line"]) for cause in explanation["causes"]}
        self.assertEqual(found["uncoalesced"], (str(KERNELS), line_with(KERNELS, "the strided load")))
        self.assertEqual(found["bank-conflict"], (str(KERNELS), line_with(KERNELS, "the conflicting load")))

    @unittest.skipUnless(HAS_NVCC, "needs nvcc")
    def test_a_cubin_with_no_ptx(self):
        self.run_program("nvcc", "-arch=sm_90", "-cubin", KERNELS, "-o", "bare.cubin")
        flags = ["bare.cubin", "-k", "square", "-a", "0=random<f32>:4096,1=out<f32>:4096", "-b", 1024, "-g", 4]
        explanation = self.explain(*flags)
        self.assertEqual((explanation["limit"], explanation["causes"][0]["kind"]), ("unknown", "small-grid"))
        self.assertEqual(explanation["work"], {"bytes": 32768})
        self.assertFalse(explanation["nothing_to_gain"])
        self.assertIn("holds no PTX", explanation["missing"][0])

        self.run_program("nvcc", "-arch=sm_90", "-ptx", KERNELS, "-o", "bare.ptx")
        self.assertEqual(self.explain(*flags)["counts"]["load_sectors"], 512)


if __name__ == "__main__":
    main()
