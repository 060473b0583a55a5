"""The quirks of other OpenCL drivers, which a layer puts on PoCL."""

from support import ROOT, LatheTest, main

FILL = """
__attribute__((reqd_work_group_size(BLOCK, 1, 1)))
__kernel void fill(__global int *out) { out[get_global_id(0)] = 1; }
"""


class Quirks(LatheTest):
    def setUp(self):
        super().setUp()
        self.run_program("cc", "-shared", "-fPIC", "-o", "layer.so", ROOT / "tests/device/quirks_layer.c")
        self.write("fill.cl", FILL)

    def fill(self, quirk, *args, block=64, code=0):
        env = {"OPENCL_LAYERS": str(self.folder / "layer.so"), "QUIRK": quirk, "POCL_DEVICES": "pthread basic"}
        shape = [f"-DBLOCK={block}", "-b", block, "-o", 1 << 16, "-n", 3]
        return self.lathe_json("run", "fill.cl", "-a", "out=out:65536", *shape, *args, env=env, code=code)

    def test_constant_timestamps_give_way_to_the_hosts_clock(self):
        self.assertEqual(self.fill("none")["time"]["method"], "opencl-events")

        time = self.fill("constant-timestamps")["time"]
        self.assertEqual(time["method"], "host-clock")
        self.assertGreater(time["min_ns"], 100)

    def test_amds_preferred_block_is_not_its_limit(self):
        self.fill("amd-block-limit", block=1024)
        self.assertIn("allows 1024", self.fill("amd-block-limit", block=2048, code=4)["error"])

    def test_a_driver_that_is_too_old_is_not_the_default(self):
        self.assertEqual(self.fill("old-first-gpu")["status"], "ok")
        self.assertIn("older than OpenCL 1.2", self.fill("old-first-gpu", "--device", "0", code=2)["error"])


if __name__ == "__main__":
    main()
