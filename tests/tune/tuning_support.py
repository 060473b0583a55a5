"""A small kernel whose macros make it fast, slow or broken, for the tests of lathe tune."""

import json
import subprocess

from support import BIN, LatheTest

# Whatever the parameters, y += 2x. SPIN only wastes time, and each MODE but 0 goes wrong in its own way.
# tests/formats/tune-log-1.jsonl holds the hash of this text, and the case below.
KERNEL = """
#ifndef SPIN
#define SPIN 0
#endif
#ifndef MODE
#define MODE 0
#endif
#if MODE == 1
#error mode 1 is unfinished
#endif
kernel void add(int n, global const int *x, global int *y) {
    int i = get_global_id(0);
    volatile int waste = 0;
    while (waste < SPIN || MODE == 4)
        waste = (waste + 1) & 0xffffff;
    if (MODE == 3)
        *(volatile global int *)(size_t)(n / 64) = 1;
    if (i < n)
        y[i] += (MODE == 2 ? 3 : 2) * x[i];
}
"""
CASE = """lathe: 1
source: add.cl
block: 64
overall: n
args: {n: 256, x: "random:n:1:100", y: "random:n:0:100"}
"""


def by(found, name):
    """The results of a search, by the value of one parameter."""
    return {entry["configuration"][name]: entry for entry in found["results"]}


def logged(path):
    """The results in the whole lines of a log."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if "configuration" in record]


class TuneTest(LatheTest):
    def setUp(self):
        super().setUp()
        self.write("add.cl", KERNEL)
        self.write("add.yaml", CASE)

    def tune(self, *args, **settings):
        return self.lathe_json("tune", "add.yaml", *args, **settings)

    def start(self, *args, **settings):
        child = subprocess.Popen([BIN / "lathe", "tune", "add.yaml", *args], cwd=self.folder, text=True,
                                 stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings)
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child
