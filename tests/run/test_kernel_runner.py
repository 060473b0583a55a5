"""kernel-runner does what scripts written for gpu-kernel-runner rely on."""

from support import BIN, ROOT, LatheTest, main

ADD = "-K bundled_with_runner/vector_add -b 256,1,1 -g 1,1,1 -a A=input_a -a B=input_b -a length=3 -DA_LITTLE_EXTRA=2"
ACCUMULATE = "--opencl -K bundled_with_runner/vector_accumulate"


class KernelRunner(LatheTest):
    def setUp(self):
        super().setUp()
        self.write("input_a", "abc")
        self.write("input_b", b"\3\3\3")

    def runner(self, flags, **settings):
        return self.run_program(BIN / "kernel-runner", *flags.split(), **settings)

    def take(self, name):
        text = (self.folder / name).read_bytes().decode()
        (self.folder / name).unlink()
        return text

    def test_both_forms_of_the_readme_command(self):
        self.write("vector_add.cu", (ROOT / "examples/kernel-runner/vector_add.cu").read_text())
        for flags in (ADD, ADD.replace("bundled", "buled") + " --arg-size C=3"):
            done = self.runner(f"--execution-ecosystem cuda --kernel-source vector_add.cu {flags}")
            self.assertEqual((self.take("C.out"), done.stdout), ("fgh", ""))

    def test_bundled_kernels_in_both_ecosystems(self):
        self.write("img", "abcdef")
        for ecosystem in ("cuda", "OpenCL"):
            self.runner(f"-e {ecosystem} {ADD} -a C=sum --outbufs new/folder")
            self.runner(f"-e {ecosystem} -K bundled_with_runner/vector_accumulate -a accumulator=input_a,B=input_b -n 5")
            self.runner(f"-e {ecosystem} -K bundled_with_runner/copy_from_image -b 6 -g 1 -a src=img --image-dims source=3x2 --arg-size dest=6")
            self.assertEqual([self.take(name) for name in ("new/folder/sum", "input_a.out", "destination.out")], ["fgh", "efg", "adbecf"])
        self.assertEqual(self.take("input_a"), "abc")

    def test_pitched_image(self):
        self.write("source", "abc.def.")
        self.runner("--opencl -K copy_from_image -b 6 -g 1 --image-dims source=3x2 --image-pitches source=4 --arg-size out=6")
        self.assertEqual(self.take("destination.out"), "adbecf")

    def test_default_files_and_stated_sizes(self):
        self.write("in/accumulator", "abc")
        self.write("in/B", b"\1\1\1\1")
        self.assertIn("--accept-oversized-inputs", self.runner(f"{ACCUMULATE} --in-dir in", code=2).stderr)
        self.runner(f"{ACCUMULATE} --in-dir in --accept-oversized")
        self.assertEqual(self.take("accumulator.out"), "cde")
        self.write("in/B", b"\1")
        self.runner(f"{ACCUMULATE} --in-dir in --accept-undersized-inputs")
        self.assertEqual(self.take("accumulator.out"), "ccd")

    def test_durations(self):
        done = self.runner(f"--opencl {ADD} -zCtn3 --write-times times --save-output=false")
        self.assertRegex(done.stdout, r"\A(\d+\n){3}\Z")
        self.assertEqual((self.take("times"), done.stderr, (self.folder / "C.out").exists()), (done.stdout, "", False))

    def test_existing_files_stay_without_overwrite(self):
        for name, flags in (("C.out", ""), ("times", "--write-times times"), ("log", "--write-compilation-log log"), ("vectorAdd.clptx", "-cP")):
            self.write(name, "old")
            self.assertIn("exists", self.runner(f"--opencl {ADD} {flags} -w" if name == "C.out" else f"--opencl {ADD} {flags} --write=false", code=2).stderr)
            self.assertEqual((self.folder / name).read_bytes(), b"old")
            self.runner(f"--opencl {ADD} {flags} -W")
            self.assertNotEqual((self.folder / name).read_bytes(), b"old")

    def test_no_adapter_is_needed(self):
        self.write("twice.cl", "__kernel void twice(__global const char *in, __global char *out) { out[2 * get_global_id(0)] = in[get_global_id(0)]; }")
        self.runner("--opencl -k twice -b1 -g3 -a in=input_a,out=result --arg-size out=6")
        self.assertEqual(self.take("result"), "a\0b\0c\0")
        done = self.runner("--opencl -s twice.cl -b1 -g3 -a in=input_a --arg-size out=4")
        self.assertIn("warning: out of bounds", done.stderr)
        self.assertEqual(self.take("out.out"), "a\0b\0")

    def test_cases_on_the_path_derive_macros_from_inputs(self):
        self.write("cases/first.cl", "__kernel void first(__global const char *in, __global char *out) { *out = FIRST + SIZE + EXTRA; }")
        self.write("cases/first.yaml", "lathe: 1\nkey: mine/first\nsource: first.cl\nblock: 1\ngrid: 1\nrequired-defines: [EXTRA]\n"
                   "derived-defines: {FIRST: 'in[0]', SIZE: bytes(in)}\nparameters: {out: {role: out, bytes: 1}}\n")
        self.write("macros", "# comment\r\nEXTRA=1\r\nUNUSED\r\n")
        path = {"LATHE_CASE_PATH": str(self.folder / "cases")}
        self.assertEqual(self.runner("-L", env=path).stdout.split()[0], "mine/first")
        self.runner("--opencl -K mine/first -a in=input_a --definitions-file macros", env=path)
        self.assertEqual(self.take("out.out"), "e")
        self.assertIn("EXTRA must be defined", self.runner("--opencl -K mine/first -a in=input_a --definitions-file macros --undefined EXTRA", env=path, code=2).stderr)

    def test_launch_configuration_without_a_launch(self):
        done = self.runner(f"{ACCUMULATE} -a A=input_a,B=input_b -b 2 --print-launch-config")
        self.assertEqual(done.stdout.split()[1], "vectorAccumulate,2,1,1,2,1,1,0")

    def test_listings(self):
        self.assertRegex(self.runner("--list-platforms").stdout, r"\APlatform 0: .+ \(by .+\)\n(.+\n)*\n\Z")
        self.assertIn("Usage", self.runner("-L -h").stdout)

    def test_mistakes(self):
        for flags, words in ((ADD, "ecosystem"), (f"--cuda --opencl {ADD}", "both"), (f"--cuda -p 0 {ADD}", "platform"), ("--opencl -K nothing", "no case has the key"),
                             (f"--opencl {ADD} -l loud", "log level"), (f"--opencl {ADD} --arg-size C=1k", "1k"), (f"--opencl {ADD} -a length=-1", "does not fit"),
                             (f"--opencl {ADD} --zero-outputs true", "unexpected word"), (f"--opencl {ADD} -a C=input_a -W", "is an input")):
            with self.subTest(flags):
                self.assertIn(words, self.runner(flags, code=2).stderr)


if __name__ == "__main__":
    main()
