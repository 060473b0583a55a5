"""kill -9, Ctrl-C and a full disk, at the steps by which each command writes its files.

After each fault no process is left and every file is whole; the same command, on the same cache, then succeeds and
leaves exactly what an undisturbed run does. $FAULT_STEPS says how many steps of each command are tried, with each fault
in turn; "all" tries every fault at every step.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from python.tasks import GPU_MODE
from support import BIN, ROOT, LatheTest, main, processes_with

FAULTS = ("full", "kill", "interrupt")
STEPS = os.environ.get("FAULT_STEPS", "3")
FORMATS = ROOT / "tests/formats"

INPUTS = {
    "scale.cl": "kernel void scale(global float *y) { y[get_global_id(0)] *= 2; }\n",
    "scale.cu": "__global__ void scale(float *y) { y[threadIdx.x] *= 2; }\n",
    "scale.yaml": "source: scale.cl\nargs: {y: 'iota:4096'}\nblock: 4\ngrid: 1\n",
    "twice.c": "void twice(float *y) { for (int i = 0; i < 4; i++) y[i] *= 2; }\n",
    "twice.py": "def twice(y): y[:4] *= 2\n",
    "main.cu": '#include "scale.cu"\nint main() { float *y; cudaMalloc(&y, 16); cudaMemset(y, 0, 16); scale<<<1, 4>>>(y); return cudaDeviceSynchronize(); }\n',
    "search.txt": "maxNumberOfGenerations = 2\nrandSeed = 1\noutputFile = found\n",
}

# These differ from run to run, so they are held to their format instead of an undisturbed run's bytes.
IS_WHOLE = {
    ".json": lambda data: json.loads(data),
    ".svg": lambda data: ElementTree.fromstring(data) is not None,
    ".html": lambda data: data.rstrip().endswith(b"</html>"),
    ".png": lambda data: data.endswith(b"IEND\xaeB`\x82"),
    ".csv": lambda data: data.endswith(b"\n") and len({line.count(b",") for line in data.splitlines()}) == 1,
    ".jsonl": lambda data: [json.loads(line) for line in data.split(b"\n")[:-1]] is not None,  # a torn line is dropped
    ".yaml": lambda data: data.endswith(b"\n"),  # a capture has the application's addresses
    ".timed": lambda data: data.endswith(b"\n"),
}


class Faults(LatheTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.outside = Path(folder.name)
        subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", ROOT / "tests/faults/fault.c", "-o", cls.outside / "fault.so"], check=True)

    def setUp(self):
        super().setUp()
        self.disk = self.folder
        self.folder = self.disk / "work"
        # The drivers' own caches are not under test, and stay warm.
        self.settings = {"TMPDIR": str(self.disk / "tmp"), "XDG_CACHE_HOME": str(self.disk / "cache"),
                         "POCL_CACHE_DIR": str(self.outside / "pocl"), "OPENBLAS_NUM_THREADS": "1"}
        self.extra_inputs = []

    def start_afresh(self):
        for name in ("work", "tmp", "cache"):
            shutil.rmtree(self.disk / name, ignore_errors=True)
            (self.disk / name).mkdir()
        for name, text in INPUTS.items():
            self.write(name, text)
        for path in self.extra_inputs:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, self.folder / path.name)

    def files(self):
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def scratch_files(self):
        """But for those of the compiler in NVIDIA's OpenCL driver."""
        return [path for path in (self.disk / "tmp").iterdir() if not path.match("dep-*.d")]

    def run_with(self, argv, fault, step):
        counter = self.outside / "counter"
        counter.write_bytes(bytes(8))
        settings = {**os.environ, **self.settings, "LD_PRELOAD": str(self.outside / "fault.so"), "FAULT": fault, "FAULT_STEP": str(step),
                    "FAULT_FOLDER": str(self.disk), "FAULT_COUNTER": str(counter)}
        done = subprocess.run(argv, cwd=self.folder, env=settings, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace", start_new_session=True, timeout=600,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        return done, int.from_bytes(counter.read_bytes(), "little")

    def assert_whole(self, clean, may_have_drafts=False):
        """A draft is hidden, or is a whole file that was about to replace another. A second capture lies beside the first."""
        for name, data in self.files().items():
            if may_have_drafts and (name.endswith(".part") or "/.lathe-partial-" in name):
                continue
            is_whole = IS_WHOLE.get(Path(name).suffix, lambda data: data == clean.get(name.replace("scale-2/", "scale/")))
            self.assertTrue(is_whole(data), f"{name} is not whole")

    def assert_recovers(self, argv, clean):
        self.run_program(*argv, env=self.settings)
        self.assert_whole(clean, may_have_drafts=True)
        self.assertLessEqual(set(clean), set(self.files()))
        self.assertEqual(self.scratch_files(), [])

    def withstands(self, program, words):
        argv = [BIN / program, *words.split()]
        self.start_afresh()
        done, step_count = self.run_with(argv, "kill", 0)
        self.assertEqual((done.returncode, self.scratch_files()), (0, []), done.stderr)
        clean = self.files()
        if STEPS == "all":
            trials = [(fault, step) for step in range(1, step_count + 1) for fault in FAULTS]
        else:
            trials = [(FAULTS[(i + len(words)) % 3], 1 + (2 * i + 1) * step_count // (2 * int(STEPS))) for i in range(int(STEPS))]
        for fault, step in trials:
            with self.subTest(fault=fault, step=step):
                self.start_afresh()
                done, _ = self.run_with(argv, fault, step)
                self.wait_until(lambda: not processes_with(f"XDG_CACHE_HOME={self.disk / 'cache'}"), seconds=20)
                self.assert_whole(clean, may_have_drafts=fault != "full")
                if fault == "full":
                    self.assert_said_why(done, clean)
                if fault != "kill":
                    self.assertEqual(self.scratch_files(), [])
                self.assert_recovers(argv, clean)
        return argv, clean

    def assert_said_why(self, done, clean):
        if done.returncode != 0 or not set(clean) <= set(self.files()):
            self.assertIn(done.returncode, (0, 2, 3), done.stderr)
            self.assertRegex(done.stderr, "No space left|the driver's compiler crashed")

    def test_run_opencl_with_a_python_reference(self):
        self.withstands("lathe", "run scale.yaml -n1 --reference twice.py --output y=out/y.npy --json r.json")

    def test_run_cuda_with_a_host_reference(self):
        self.withstands("lathe", "run scale.yaml -s scale.cu -n1 --reference twice.c --output y=y.bin")

    def test_kernel_runner(self):
        self.withstands("kernel-runner", "--opencl -s scale.cl -a y=iota:4 -b4 -g1 -W --write-execution-durations ns.timed")

    def test_inspect(self):
        self.withstands("lathe", "inspect scale.cu --arch sm_90 --json r.json")

    def test_explain(self):
        self.withstands("lathe", "explain scale.yaml -s scale.cu --json r.json --html r.html")

    def test_task(self):
        for name, text in {**GPU_MODE, "tries/right.py": "def custom_kernel(data): return data[0] + data[0]"}.items():
            (self.outside / name).parent.mkdir(exist_ok=True)
            (self.outside / name).write_text(text)
        self.withstands("lathe", f"task {self.outside}/double {self.outside}/tries -n3 --json r.json")

    def test_compare(self):
        self.withstands("lathe", "compare scale.yaml scale.yaml -n3 --json r.json")

    def test_bench(self):
        self.extra_inputs = [FORMATS / "suite"]
        self.withstands("lathe", "bench suite simple --sizes 1000 -n7 --json r.json --csv r.csv")

    def test_plot(self):
        self.extra_inputs = [FORMATS / "suite-result.json"]
        self.withstands("lathe", "plot suite-result.json")

    def test_tune(self):
        self.withstands("lathe", "tune scale.yaml --param B=2,4 -b B -g 4/B --log log.jsonl --json r.json --header best.timed")

    def test_cc(self):
        self.withstands("lathe", "cc main.cu -o program")

    def test_cc_objects(self):
        self.withstands("lathe", "cc -c main.cu twice.c -MMD")

    def test_capture(self):
        self.start_afresh()
        self.run_program(BIN / "lathe", "cc", "main.cu", "-o", self.outside / "application")
        self.withstands("lathe", f"capture --into cases -- {self.outside / 'application'}")

    def test_apply(self):
        self.start_afresh()
        application = self.outside / "application"
        self.run_program(BIN / "lathe", "cc", "main.cu", "-o", application)
        self.run_program(BIN / "lathe", "capture", "--into", self.outside / "cases", "--", application)
        self.withstands("lathe", f"apply {self.outside / 'cases/scale'} scale.cu --json r.json -- {application}")

    def test_fuse(self):
        self.extra_inputs = [FORMATS / "fuse-1/chain.cu"]
        self.withstands("lathe", "fuse chain.cu --until code")

    def build_solver(self):
        self.start_afresh()
        solver = self.outside / "solver"
        self.run_program(BIN / "lathe", "cc", "-DFACTOR=1", ROOT / "tests/fuse/built_solver.cu", "-o", solver)
        return solver

    def test_fuse_a_built_program(self):
        self.withstands("lathe", f"fuse --force --record-seconds 600 --into plan -- {self.build_solver()}")

    def test_apply_a_fusion(self):
        solver = self.build_solver()
        self.lathe("fuse", "--force", "--into", self.outside / "plan", "--", solver)
        self.extra_inputs = [self.outside / "plan"]
        self.withstands("lathe", f"apply plan --json r.json -- {solver}")

    def test_logga(self):
        self.withstands("logga", "search.txt")

    def test_a_disk_that_is_really_full(self):
        """Compilers write through stdio and mappings, where the shim does not reach."""
        if subprocess.run(["mount", "-t", "tmpfs", "lathe-test", self.disk], capture_output=True).returncode:
            self.skipTest("a tmpfs cannot be mounted here")
        self.addCleanup(subprocess.run, ["umount", self.disk])
        for words in ("run scale.yaml --reference twice.c -n1 --output y=y.bin", "inspect scale.cu --arch sm_90 -O -rdc=true --case k.yaml -W",
                      "run scale.yaml -s scale.cu -n1 --output y=y.bin")[:3 if STEPS == "all" else 1]:
            argv = [BIN / "lathe", *words.split()]
            self.start_afresh()
            self.run_program(*argv, env=self.settings)
            clean = self.files()
            for free_pages in (0, 1, 2, 3, 4, 6, 8, 12, 16, 32, 128, 512, 1024, 2048) if STEPS == "all" else (1, 4, 8):
                with self.subTest(words, free_pages=free_pages):
                    self.start_afresh()
                    used_bytes = shutil.disk_usage(self.disk).used
                    subprocess.run(["mount", "-o", f"remount,size={used_bytes + 4096 * free_pages}", self.disk], check=True)
                    done = self.run_program(*argv, env=self.settings, code=None)
                    subprocess.run(["mount", "-o", "remount,size=1g", self.disk], check=True)
                    self.assert_whole(clean)
                    self.assert_said_why(done, clean)
                    self.assert_recovers(argv, clean)


if __name__ == "__main__":
    main()
