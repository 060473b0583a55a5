"""Races and faults in the local memory of OpenCL C, which a CPU's driver hides."""

from support import ROOT, LatheTest, main

SOURCE = ROOT / "tests/run/kernels/barriers.cl"
SUMS = ("-k", "tile_sums", "-a", "x=random:640,sums=out:10,tile=local:32", "-b32", "-g10", "-n1")


def errors(result):
    return {finding["kind"]: finding for finding in result["findings"] if finding["severity"] == "error"}


class OpenclRaces(LatheTest):
    def test_a_missing_barrier_is_a_race(self):
        self.assertEqual(self.lathe_json("run", SOURCE, *SUMS)["checks"]["races"]["blocks"], 4)
        for fault in (1, 2):
            result = self.lathe_json("run", SOURCE, *SUMS, f"-DFAULT={fault}", code=1)
            self.assertRegex(errors(result)["race"]["message"], r"local memory.*barriers.cl:13.*no barrier")
            self.assertNotIn("time", result)

    def test_a_barrier_that_only_some_reach(self):
        found = errors(self.lathe_json("run", SOURCE, *SUMS, "-DFAULT=3", code=1))
        self.assertIn("only 1 of a work-group's 32", found["barrier"]["message"])

    def test_local_memory_that_is_unwritten_or_too_small(self):
        self.assertIn("uninitialized-read", errors(self.lathe_json("run", SOURCE, *SUMS, "-DFAULT=4", code=1)))
        found = errors(self.lathe_json("run", SOURCE, *SUMS, "-a", "tile=local:28", code=1))
        self.assertEqual(found["out-of-bounds"]["line"], 13)

    def test_a_missing_atomic_in_one_work_group(self):
        flags = ("run", SOURCE, "-k", "histogram", "-a", "x=random:64:0:8,bins=zeros:8", "-b64", "-g1", "-n1")
        self.lathe(*flags)
        self.assertIn("a race on bins[", errors(self.lathe_json(*flags, "-DFAULT=5", code=1))["race"]["message"])

    def test_harmless_idioms_pass(self):
        values = "x=random:256,y=out:256,any_negative=zeros:1,largest=zeros:1"
        result = self.lathe_json("run", SOURCE, "-k", "idioms", "-a", values, "-b64", "-g4", "-n1")
        self.assertEqual((errors(result), result["checks"]["races"]["blocks"]), ({}, 4))

    def test_what_cannot_be_traced_says_so(self):
        summary = self.lathe("run", SOURCE, "-k", "copied", "-a", "x=random:128,y=out:128", "-b64", "-g2", "-n1").stdout
        self.assertRegex(summary, "races were not looked for in copied: it calls .*group")

    def test_a_step_sees_what_earlier_steps_wrote(self):
        self.write(
            "steps.yaml",
            f"lathe: 1\nsource: {SOURCE}\nblock: 64\ngrid: 1\nlaunches: [{{kernel: number}}, {{kernel: scatter}}]\n"
            "args: {places: 'zeros:64', x: 'random:64', y: 'zeros:64'}\n",
        )
        self.lathe("run", "steps.yaml", "-n1")
        self.assertIn("race", errors(self.lathe_json("run", "steps.yaml", "-n1", "-DFAULT=6", code=1)))

    def test_a_racing_configuration_does_not_win(self):
        result = self.lathe_json("tune", SOURCE, *SUMS, "-P", "FAULT=2,0")
        self.assertEqual(str(result["best"]["FAULT"]), "0")


if __name__ == "__main__":
    main()
