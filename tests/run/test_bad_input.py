"""Each mistake gets its exit code and a message that names it, and nothing is lost."""

import os
import signal
import subprocess

import numpy as np

from support import BIN, ROOT, LatheTest, main, processes_with

PLAIN = ROOT / "tests/run/kernels/plain.cl"
ADD = ["run", PLAIN, "-k", "add", "-a", "n=4,x=iota:n,y=iota:n,z=out:n", "-b4", "-n1"]

MISTAKES = [
    ("-on --refrence x", 2, "did you mean --reference"),
    ("-on -a zz=1", 2, "'zz' is not a parameter"),
    ("-on -k ad", 2, "add"),
    ("-on -a n=3e9", 2, "does not fit int"),
    ("-on -a n=2.5", 2, "not a whole number"),
    ("-on -a n=2^20", 2, "^ is XOR"),
    ("-on --flops 2*n^3", 2, "^ is XOR"),
    ("-on -a n=12x", 2, "n=12x"),
    ("-on -a n=len(x)", 2, "depends on itself"),
    ("-on -a x=randon:n", 2, "did you mean random"),
    ("-on -a x=random:m", 2, "'m' has no value"),
    ("-on -a x=random:n:1", 2, "expected random:N"),
    ("-on -a x=random<f64>:n", 2, "have type float"),
    ("-on -a x=odd.bin", 2, "not a whole number of elements"),
    ("-on -a x=doubles.npy", 2, "holds double"),
    ("-on -a x=cut.npy", 2, "bytes follow it"),
    ("-on -a x=missing.bin", 2, "cannot read missing.bin"),
    ("-on -a x=image:+1", 2, "expected image:@NAME"),
    ("-on -a x=@w", 2, "no buffer 'w'"),
    ("-on -a x=out:n", 2, "const"),
    ("-on -a x=zeros:1e15", 2, "too little device memory"),
    ("-on -a x=floats.bin --output z=floats.bin", 2, "is an input"),
    ("-on --expect z=file<f32>:floats.bin --output z=floats.bin", 2, "is an input"),
    ("-on -a x=floats.bin,zz=1 --json floats.bin", 2, "is an input"),
    ("-on --json same --output z=same", 2, "two things"),
    ("-on --reference-block 2", 2, "need a --reference"),
    ("-on --sweep n -c", 2, "does not go with"),
    ("-on --role w=out", 2, "'w' is not a parameter"),
    ("-on --arg-size w=4", 2, "'w' is not a parameter"),
    ("-on --print w", 2, "'w' is not a buffer"),
    ("-on --rtol w=1", 2, "'w' is not a buffer"),
    ("-on --expect z=zeros:5", 2, "has 5"),
    ("-on --require n>4", 2, "requires n>4"),
    ("-on -S 16", 2, "local:N"),
    ("-on --cuda", 2, "OpenCL code"),
    ("-on -d 99", 2, "no device"),
    ("-on stray", 2, "unexpected word 'stray'"),
    ("-on -g1", 2, "not both"),
    ("-g0", 2, "zero"),
    ("", 2, "grid's dimensions are missing"),
    ("-g1 -b 99999", 4, "block"),
]

BAD_CASES = [
    ("lathe: 2\n", "case.yaml:1: this case has format 2"),
    ("lathe: 1\nblok: 4\n", "case.yaml:2: unknown key 'blok'; did you mean 'block'"),
    ("args: [1]\n", "case.yaml:1: args must be a mapping"),
    ("args:\n\tn: 1\n", "case.yaml:2:1: not valid YAML"),
    ("block: 1\nblock: 2\n", "'block' is given twice"),
    ("args: " + "[" * 1000, "64 levels"),
    (f"source: {PLAIN}\nkernel: greet\nblock: 1\ngrid: 1\nargs:\n  n: 1/0\n", "case.yaml:6: n=1/0"),
    (f"source: {PLAIN}\nkernel: blur\nblock: 1\ngrid: 1\nswap: [picture, blurred]\n"
     "args: {picture: 'zeros<f32>:[2,2]', blurred: 'zeros<f32>:[2,2]', sampler: sampler}\n", "cannot follow a swap"),
    ("", "empty"),
]


class BadInput(LatheTest):
    def test_flags(self):
        self.write("odd.bin", b"12345")
        floats = self.write("floats.bin", bytes(16))
        np.save(self.folder / "doubles.npy", np.zeros(4))
        self.write("cut.npy", (self.folder / "doubles.npy").read_bytes()[:-1])
        for flags, code, words in MISTAKES:
            with self.subTest(flags):
                self.assertIn(words, self.lathe(*ADD, *flags.split(), code=code).stderr)
        self.assertEqual(floats.read_bytes(), bytes(16))

    def test_case_files(self):
        for text, words in BAD_CASES:
            with self.subTest(words):
                self.write("case.yaml", text)
                self.assertIn(words, self.lathe_json("run", "case.yaml", code=2)["error"])

    def test_flags_that_no_launch_would_see(self):
        self.write("list.yaml", f"launches: [{{source: {PLAIN}, kernel: greet, block: 1, grid: 1, args: {{n: 1}}}}]")
        self.write("host.yaml", "host: launcher.cu:launch")
        for words in ("run list.yaml -k add", "run list.yaml -s edited.cl", "run list.yaml -a n=2", "run host.yaml -s edited.cu",
                      "compare list.yaml add", "compare host.yaml edited.cu"):
            with self.subTest(words):
                self.assertIn("would have no effect", self.lathe(*words.split(), code=2).stderr)
        self.assertIn("warning: another overall would have no effect", self.lathe("run", "list.yaml", "-o4", "-n1").stderr)

    def test_missing_arguments_show_the_signature(self):
        for flags, words in (("-k add -a x=iota:4,y=iota:4", "no value for the argument 'n'\n  add(int n,"),
                             ("-k add -a n=4,x=iota:4,y=iota:5", "x has 4, y has 5"),
                             ("-k dot_product -a n=4,x=iota:4,y=iota:4", "local:N")):
            self.assertIn(words, self.lathe("run", PLAIN, "-b4", "-g1", *flags.split(), code=2).stderr)

    def test_an_unnamed_buffer_that_is_read_is_asked_for(self):
        done = self.lathe("run", ROOT / "examples/saxpy/saxpy.cl", "-a", "n=4,a=2,x=iota:n", "-b4", "-g1", code=2)
        self.assertIn("'y', which the kernel reads", done.stderr)

    def test_compile_errors_name_the_users_line(self):
        self.write("bad.cl", "__kernel void k() {\n\n    oops;\n}\n")
        self.assertIn("bad.cl:3", self.lathe("run", "bad.cl", "-b1", "-g1", code=3).stderr)

    def test_cases_as_people_save_them(self):
        self.write("my kernels/scale it.cl", PLAIN.read_text().replace("\n", "\r\n"))
        self.write("my data/y.bin", np.float32([1, 2]).tobytes())
        self.lathe("run", "my kernels/scale it.cl", "-k", "scale", "-a", "n=2,a=2,y=my data/y.bin", "-b4", "-on", "-n1", "--expect", "y=[2,4]",
                   "--save-case", "my kernels/saved.yaml")
        saved = (self.folder / "my kernels/saved.yaml").read_text()
        self.assertIn("../my data/y.bin", saved)
        self.write("my kernels/saved.yaml", "\ufeff" + saved.replace("\n", "\r\n").rstrip())
        self.assertEqual(len(self.lathe_json("run", "my kernels/saved.yaml")["checked_against"]), 1)

    def test_what_a_reference_reads_is_an_input_too(self):
        table = self.write("table.data", "[0, 2, 4, 6]")
        self.write("ref.py", "import json\ndef reference(): return json.load(open('table.data'))\n")
        for flag in "--json=table.data", "--output=z=table.data":
            self.assertIn("is an input", self.lathe(*ADD, "-on", "--reference", "ref.py", flag, code=2).stderr)
            self.assertEqual(table.read_text(), "[0, 2, 4, 6]")

    def test_a_full_disk_is_an_error(self):
        self.assertIn("No space left", self.lathe(*ADD, "-on", "--output", "z=/dev/full", code=2).stderr)

    def test_standard_output_is_added_to_and_never_replaced(self):
        log = self.write("log", "earlier\n")
        with open(log, "a") as stream:
            subprocess.run([BIN / "lathe", *ADD, "-on", "--output", "z=/dev/stdout", "--json", "/dev/stdout"], stdout=stream, check=True)
        self.assertTrue(log.read_bytes().startswith(b"earlier\n" + np.float32([0, 2, 4, 6]).tobytes()))
        self.assertIn(b'"status": "ok"', log.read_bytes())

    def test_a_reference_and_all_that_it_starts_end_with_the_command(self):
        self.write("slow.py", "import subprocess\ndef reference(z): subprocess.run(['sh', '-c', 'touch started; sleep 500'])\n")
        scratch, started = self.folder / "tmp", self.folder / "started"
        scratch.mkdir()
        for ending in (signal.SIGKILL, signal.SIGTERM):  # the second also clears up after the first
            started.unlink(missing_ok=True)
            command = subprocess.Popen([BIN / "lathe", *ADD, "-on", "--reference", "slow.py"], cwd=self.folder, env={**os.environ, "TMPDIR": str(scratch)})
            self.addCleanup(command.kill)
            self.wait_until(started.exists)
            command.send_signal(ending)
            self.assertEqual(command.wait(), -ending)
            self.wait_until(lambda: not processes_with(f"TMPDIR={scratch}"))
        self.assertEqual(list(scratch.iterdir()), [])

    def test_watch_reruns_and_its_worker_dies_with_it(self):
        source = self.write("w.cl", "__kernel void k(__global int *y) { *y = 41; }\n")
        watcher = subprocess.Popen([BIN / "lathe", "run", source, "-a", "y=out:1", "-b1", "-g1", "-n1", "--print", "y", "--watch"],
                                   stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env={**os.environ, "WATCHED": str(source)})
        self.addCleanup(watcher.kill)
        for words, edit in (("y = [41]", "oops"), ("does not compile", "42"), ("y = [42]", None)):
            self.assertTrue(any(words in line for line in watcher.stdout))
            if edit:
                source.write_text(f"__kernel void k(__global int *y) {{ *y = {edit}; }}\n")
        self.assertGreaterEqual(len(processes_with(f"WATCHED={source}")), 2)
        watcher.kill()
        watcher.communicate(timeout=60)
        self.wait_until(lambda: not processes_with(f"WATCHED={source}"))


if __name__ == "__main__":
    main()
