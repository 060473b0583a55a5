"""Launches captured from unchanged applications replay alone, with the application's own results."""

import ctypes
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import BIN, ROOT, LatheTest, main

HERE = ROOT / "tests/capture"
EDITED = """namespace steps {
template <typename T> __global__ void add(int n, const T *x, const T *y, T *z) {
    for (int i = threadIdx.x; i < n && blockIdx.x == 0; i += blockDim.x) z[i] = %s;
} }"""


def loader_has_layers():
    ctypes.CDLL("libOpenCL.so.1")
    loader = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libOpenCL." in line)
    return b"OPENCL_LAYERS" in Path(loader).read_bytes()


class CaptureTest(LatheTest):
    """A subclass gives the command that builds its application."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.application = Path(folder.name) / "application"
        subprocess.run([*cls.BUILD, "-o", cls.application], check=True)

    def capture(self, *flags, arguments=(), **settings):
        return self.lathe("capture", *flags, "--into", "my cases", "--", self.application, *arguments, **settings)

    def cases(self):
        return sorted(path.name for path in (self.folder / "my cases").iterdir())

    def replay(self, name, *flags):
        result = self.lathe_json("run", f"my cases/{name}/case.yaml", "-n1", *flags)
        self.assertEqual(result["findings"], [])
        self.assertEqual({accuracy["max_error"] for accuracy in result["accuracy"].values()}, {0})
        return result


class Translated(CaptureTest):
    BUILD = [BIN / "cocl", HERE / "cuda_application.cu"]

    def test_pointers_in_structs_and_memory_and_variables(self):
        self.assertEqual(self.capture("-k", "foll*", code=3).stdout, "sum 8\n")
        self.assertEqual(self.cases(), ["follow"])
        result = self.replay("follow")
        self.assertEqual(sorted(row["bytes"] for row in result["arguments"] if "bytes" in row)[-4:], [16, 128, 128, 128])
        self.assertIn("visits", result["accuracy"])
        self.lathe("run", "my cases/follow/case.yaml", "--let", "weight=bytes:00000000", "-n1", code=1)

    def test_edited_source_against_the_captured_result(self):
        self.capture("-k", "add", "--launch", "3", arguments=["quietly"])
        self.replay("add")
        self.write("right.cu", EDITED % "y[i] + x[i]")
        self.write("wrong.cu", EDITED % "y[i] - x[i]")
        values = {row["name"]: row for row in self.replay("add", "-s", "right.cu", "--print", "z")["arguments"]}
        self.assertEqual((values["n"]["value"], values["y"]["values"][2]), (1000, 1004))
        self.assertIn("y[1] is 1001, expected 1002", self.lathe("run", "my cases/add/case.yaml", "-s", "wrong.cu", code=1).stderr)
        self.assertIn("ratio", self.lathe_json("compare", "my cases/add/case.yaml", "right.cu", "-n8"))

    def test_equal_buffers_are_stored_once_and_damage_is_found(self):
        self.capture("-k", "add", "--launch", "1-2", arguments=["quietly"])
        self.assertEqual(self.cases(), ["add.1", "add.2"])
        files = list(self.folder.glob("my cases/*/*.zst"))
        self.assertEqual((len(files), len({file.stat().st_ino for file in files})), (6, 4))
        code = next(self.folder.glob("my cases/add.1/kernel.*"))
        for damaged in (max(self.folder.glob("my cases/add.1/*.zst"), key=lambda file: file.stat().st_size), code):
            whole = damaged.read_bytes()
            damaged.write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
            self.assertIn("damaged", self.lathe("run", "my cases/add.1/case.yaml", code=2).stderr)
            damaged.write_bytes(whole)

    def test_list_follows_children_and_slowest_picks_the_large_launch(self):
        self.lathe("capture", "--list", "--json", "list.json", "--", "sh", "-c", '"$0" a && "$0" a', self.application)
        kernels = json.loads((self.folder / "list.json").read_text())["kernels"]
        self.assertEqual({kernel["name"]: kernel["launches"] for kernel in kernels}, {"steps::add<float>": 12, "follow": 2})
        self.assertTrue(all(kernel["total_ns"] > 0 for kernel in kernels))
        self.capture("-k", "add", "--slowest", arguments=["quietly"])
        self.assertEqual(len(self.cases()), 1)

    def test_list_keeps_the_times_of_a_process_that_dies(self):
        self.lathe("capture", "--list", "--json", "list.json", "--", self.application, "crash", code=134)
        self.assertEqual([(kernel["launches"], kernel["timed"]) for kernel in json.loads((self.folder / "list.json").read_text())["kernels"]], [(6, 6)])

    def test_refusals_leave_nothing(self):
        self.assertIn("steps::add<float>", self.capture("-k", "nothing", arguments=["quietly"], code=2).stderr)
        self.assertIn("--max-size raises it", self.capture("-k", "add", "--launch", "6", "--max-size", "1M", arguments=["quietly"], code=2).stderr)
        self.assertEqual(self.cases(), [])

    def test_a_signal_for_the_command_reaches_the_application_and_the_cases_follow(self):
        for name in ("TERM", "HUP", "USR1"):
            saving = f'trap "echo saved; exit 7" {name}; "$0" quietly; kill -{name} $PPID; for i in $(seq 300); do sleep 0.1; done'
            done = self.lathe("capture", "-k", "foll*", "--into", name, "--", "sh", "-c", saving, self.application, code=7)
            self.assertEqual((done.stdout, [path.name for path in (self.folder / name).iterdir()]), ("sum 8\nsaved\n", ["follow"]))

    def test_an_absent_launch_is_named_and_another_machines_run_is_left_alone(self):
        self.write("my cases/.lathe-partial-elsewhere+4194303/growing", "")
        self.assertIn("there is no launch 9", self.capture("-k", "add", "--launch", "2,9", arguments=["quietly"]).stderr)
        self.assertEqual(self.cases(), [".lathe-partial-elsewhere+4194303", "add.2"])

    def test_a_crash_or_a_full_disk_leaves_finished_cases_whole(self):
        self.capture(arguments=["crash"], code=134)
        self.replay("add")
        limited = 'trap "" XFSZ; ulimit -S -f 2000; exec "$0" quietly'
        done = self.lathe("capture", "-k", "add", "--launch", "5-6", "--into", "my cases", "--", "sh", "-c", limited, self.application, code=2)
        self.assertIn("launch 6 of steps::add<float> is not captured", done.stderr)
        self.assertEqual((done.stdout, self.cases()), ("sum 8\n", ["add", "add.5"]))


class OpenCl(CaptureTest):
    BUILD = ["cc", HERE / "opencl_application.c", "-lOpenCL"]

    def test_sub_buffers_locals_headers_and_images(self):
        self.write("headers/factor.h", "#define FACTOR 3\n")
        alone = self.run_program(self.application).stdout
        done = self.capture("--launch", "all", code=2)
        self.assertEqual(done.stdout, alone)
        self.assertIn("launch 2 of sample is not captured: it may wait for a user event", done.stderr)
        self.assertIn("sample (1 timed)", self.lathe("capture", "--list", "--", self.application).stdout)
        shutil.rmtree(self.folder / "headers")
        self.assertEqual(self.cases(), ["sample.1", "shift.1", "shift.2", "shift.3"])
        self.replay("shift.3")
        self.lathe("run", "my cases/shift.3/case.yaml", "--global-offset", "0", "-n1", code=1)
        self.replay("sample.1")
        self.assertEqual(self.replay("shift.2")["arguments"][0], {"name": "n", "type": "int", "value": 2})

    def test_a_sanitized_application_starts(self):
        self.write("headers/factor.h", "#define FACTOR 3\n")
        self.run_program(*self.BUILD, "-fsanitize=address", "-o", "sanitized")
        self.assertIn("shift", self.lathe("capture", "--list", "--", "./sanitized", env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout)

    def test_an_application_that_opens_the_loader_itself(self):
        if not loader_has_layers():
            self.skipTest("this OpenCL loader has no layers")
        self.write("k.cl", """__kernel void corners(__read_only image3d_t image, __global float *to) {
            to[get_global_id(0)] = read_imagef(image, (int4)(100 - get_global_id(0), 102, 104, 0)).x; }""")
        self.lathe("capture", "-k", "corners", "--launch", "1", "--into", "my cases", "--",
                   BIN / "lathe", "run", "k.cl", "-a", "image=iota<f32>:[105,103,101]", "-a", "to=out:2", "-b2", "-g1", "-n1")
        values = self.replay("corners", "--print", "to")["arguments"][1]["values"]  # between that run's guards
        self.assertEqual([value for value in values if value != "nan"], [105 * 103 * 101 - 1, 105 * 103 * 101 - 2])


if __name__ == "__main__":
    main()
