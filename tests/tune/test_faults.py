"""A search takes no result from a reference, a machine or a problem file that it has misread."""

import json
import os

from support import main
from tuning_support import TuneTest, by

LAUNCH = ["-b", "64", "-g", "1", "-a", "x=random:64:1:100", "-a", "y=out:64", "-n", "1", "--jobs", "1"]
ROWS = "kernel void rows(global int *out) { out[get_global_id(0)] = get_local_size(0) == BLOCK; }"


class References(TuneTest):
    def statuses(self, *args, name="R"):
        return {value: entry["status"] for value, entry in by(self.lathe_json("tune", *args, *LAUNCH), name).items()}

    def test_one_in_the_kernels_file_gets_each_value(self):
        self.write(
            "k.cl",
            "kernel void k(global const int *x, global int *y) { int i = get_global_id(0); y[i] = x[i] * min(R, 2); }\n"
            "kernel void ref(global const int *x, global int *y) { int i = get_global_id(0); y[i] = x[i] * R; }\n",
        )
        found = self.statuses("k.cl", "-k", "k", "--reference", "ref", "-P", "R=1,2,3")
        self.assertEqual(found, {1: "ok", 2: "ok", 3: "check-failed"})
        found = self.statuses("k.cl", "-k", "k", "--reference", "ref", "-P", "options=-DR=1,-DR=3", name="options")
        self.assertEqual(found, {"-DR=1": "ok", "-DR=3": "check-failed"})

    def test_a_macro_that_only_its_header_uses(self):
        """The kernel's code is the same for both values, so the second must not just take the first's result."""
        self.write("k.cl", "kernel void k(global const int *x, global int *y) { y[get_global_id(0)] = x[0]; }")
        self.write("scale.h", "static int scale(int x) { return R * x; }")
        self.write(
            "ref.c",
            '#include "scale.h"\nvoid ref(const int *x, int *y) { for (int i = 0; i < 64; i++) y[i] = scale(*x); }',
        )
        self.assertEqual(self.statuses("k.cl", "--reference", "ref.c", "-P", "R=1,2"), {1: "ok", 2: "check-failed"})

    def test_the_winner_gets_the_full_checks(self):
        """The faster variant is wrong only for zeros, which the case's own input lacks."""
        self.write(
            "k.cl",
            "kernel void k(global const float *x, global float *y) {\n"
            "    int i = get_global_id(0);\n"
            "    for (volatile int waste = 0; !R && waste < 300000; waste++) {}\n"
            "    y[i] = R && x[i] == 0 ? 1 : fabs(x[i]);\n"
            "}\n",
        )
        self.write(
            "ref.c", "void ref(const float *x, float *y) { for (int i = 0; i < 64; i++) y[i] = __builtin_fabsf(x[i]); }"
        )
        self.write("k.yaml", 'lathe: 1\nsource: k.cl\nreference: ref.c\nargs: {x: "random:64", y: "out:64"}\n')
        found = self.lathe_json("tune", "k.yaml", "-b", "64", "-g", "1", "-P", "R=0,1")
        self.assertEqual((found["best"], by(found, "R")[1]["status"]), ({"R": 0}, "check-failed"))


class Retries(TuneTest):
    def test_only_failures_of_the_source_are_kept(self):
        self.write(
            "k.cl", '#if MODE == 1\n#error no\n#elif MODE == 2\n#include "/' + "absent/" * 2 + 'x.h"\n#endif\n' + ROWS
        )
        args = "tune", "k.cl", "-DBLOCK=8", "-b", "8", "-g", "1", "-a", "out=out:8", "-P", "MODE=0,1,2", "--log", "log"
        for runs in 1, 2:
            found = by(self.lathe_json(*args), "MODE")
            self.assertEqual([found[mode].get("transient") for mode in (1, 2)], [None, True])
            logged = [json.loads(line).get("configuration") for line in (self.folder / "log").read_text().splitlines()]
            self.assertEqual([logged.count({"MODE": mode}) for mode in (1, 2)], [1, runs])

    def test_a_header_that_only_a_failure_read(self):
        self.write("k.cl", "#include HEADER\n" + ROWS)
        self.write("good.h", "")
        args = "tune", "k.cl", "-DBLOCK=8", "-b", "8", "-g", "1", "-a", "out=out:8", "-P", 'HEADER="good.h","other.h"'
        for text, status in ("#error no\n", "compile-failed"), ("", "ok"):
            self.write("other.h", text)
            self.assertEqual(by(self.lathe_json(*args), "HEADER")['"other.h"']["status"], status)


class ProblemFiles(TuneTest):
    def problem(self, file, **keys):
        self.write(file, ROWS)
        kernel = {
            "Language": "OpenCL",
            "KernelName": "rows",
            "KernelFile": file,
            "GlobalSize": {"X": 64},
            "Arguments": [{"Name": "out", "Type": "int32", "MemoryType": "Vector", "Size": 64, "FillValue": 0}],
            "ReferenceArguments": [{"TargetName": "out", "FillType": "Constant", "FillValue": 1}],
            **keys,
        }
        space = {"TuningParameters": [{"Name": "BLOCK", "Values": [8, 16]}]}
        return self.write("t1.json", json.dumps({"ConfigurationSpace": space, "KernelSpecification": kernel}))

    def test_any_suffix_and_modifiers(self):
        modifier = {"Type": "Local", "Dimension": "X", "Parameter": "BLOCK", "Action": "Multiply"}
        found = self.lathe_json("tune", self.problem("rows.kernel", Modifiers=[modifier]), "-n", "1")
        self.assertEqual([entry["status"] for entry in found["results"]], ["ok", "ok"])

    def test_what_cannot_be_honoured_is_refused(self):
        for key, value, word in (
            ("Modifiers", [{"Type": "Local", "Action": "Square"}], "entry 1 of Modifiers"),
            ("ReferenceArguments", [{"TargetName": "otu"}], "did you mean 'out'"),
        ):
            self.assertIn(word, self.lathe("tune", self.problem("rows.cl", **{key: value}), code=2).stderr)


class OtherCluster(TuneTest):
    def test_its_queue_is_asked(self):
        """The stand-in sbatch runs each job at once, and squeue then prints only its heading."""
        self.write(
            "bin/sbatch",
            '#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do shift; done\nSLURM_ARRAY_TASK_ID=1 sh "$@"\necho "42;gpus"\n',
        ).chmod(0o755)
        self.write("bin/squeue", '#!/bin/sh\necho "$*" >> asked\necho "CLUSTER: gpus"\n').chmod(0o755)
        found = self.tune("-P", "SPIN=0", "--slurm", "1", env={"PATH": f"{self.folder}/bin:{os.environ['PATH']}"})
        self.assertEqual(found["best"], {"SPIN": 0})
        self.assertEqual((self.folder / "asked").read_text().count("--clusters=gpus --jobs 42\n"), 2)


if __name__ == "__main__":
    main()
