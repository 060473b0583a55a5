"""Every form of value reaches the kernel, and comes back, as the manual says."""

import numpy as np

from support import ROOT, LatheTest, main

PLAIN = ROOT / "tests/run/kernels/plain.cl"
WRITTEN = ROOT / "tests/run/kernels/written.cu"


def printed(result, name):
    return next(row["values"] for row in result["arguments"] if row["name"] == name)


class Values(LatheTest):
    def keep(self, *flags, **values):
        """Returns the buffers as a kernel that does nothing leaves them."""
        arguments = [f"-a{name}={values.get(name, 'null')}" for name in "fdibv"]
        outputs = [f"--output={name}={name}_out.npy" for name in values]
        self.lathe("run", PLAIN, "-k", "keep", "-b1", "-g1", "-n1", *arguments, *outputs, *flags)
        return {name: np.load(self.folder / f"{name}_out.npy") for name in values}

    def test_generators(self):
        got = self.keep("--let", "n=1e6", f="random:n:2:3", d="normal:n:5:2", i="perm:n", b="random:[3,1000]:250:256", v="iota:2")
        self.assertTrue(got["f"].min() >= 2 and got["f"].max() < 3 and abs(got["f"].mean() - 2.5) < 0.002)
        self.assertTrue(abs(got["d"].mean() - 5) < 0.01 and abs(got["d"].std() - 2) < 0.01)
        self.assertAlmostEqual(np.mean(abs(got["d"] - 5) > 4), 0.0455, delta=0.001)
        self.assertTrue((np.sort(got["i"]) == np.arange(10**6)).all() and np.mean(got["i"] == np.arange(10**6)) < 1e-4)
        self.assertEqual((got["b"].shape, set(got["b"].flat)), ((3, 1000), set(range(250, 256))))
        self.assertEqual(got["v"].tolist(), [[0, 1, 2, 3], [4, 5, 6, 7]])

    def test_random_bytes_never_change_and_depend_on_no_device(self):
        values = dict(f="random:1<<20", d="normal:1<<20", i="integers:1<<20:-9:9:3")
        got = self.keep(**values)
        self.assertEqual([int(got[name].view(np.uint32).sum(dtype=np.uint64)) for name in values], 
                         [2230109759068993, 4501285102540956, 2249738227816181])
        self.assertFalse((self.keep("--seed", "1", f=values["f"])["f"] == got["f"]).all())

    def test_lists_fills_and_expressions(self):
        got = self.keep("-DW=3", f="[[1,2.5f],[W,len(i)]]", d="fill:bytes(i)/8:sqrt(2)", i="zeros:ceil_div(7,2)", b="bytes:00ff10", v="[{1,2,3,4}]")
        self.assertEqual(got["f"].tolist(), [[1, 2.5], [3, 4]])
        self.assertEqual(got["d"].tolist(), [2**0.5] * 2)
        self.assertEqual((got["b"].tolist(), got["v"].tolist()), ([0, 255, 16], [[1, 2, 3, 4]]))

    def test_files(self):
        matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
        np.save(self.folder / "by column.npy", np.asfortranarray(matrix))
        np.save(self.folder / "big.npy", np.arange(3, dtype=">f8"))
        self.write("raw,1.bin", np.arange(5, dtype=np.int32).tobytes())
        self.write("make.py", "import numpy as np\ndef ramp(n): return np.arange(4.0 * n).reshape(n, 4)\n")
        got = self.keep("--let", "n=2", f="by column.npy", d="big.npy", i="'raw,1.bin'", v="make.py:ramp")
        self.assertEqual([got[name].tolist() for name in "fdi"], [matrix.tolist(), [0, 1, 2], [0, 1, 2, 3, 4]])
        self.assertEqual(got["v"].tolist(), [[0, 1, 2, 3], [4, 5, 6, 7]])

    def test_records_must_have_the_structs_members(self):
        self.write("k.cl", "typedef struct { char tag; float mass; int at[2]; } Body;\nkernel void k(global Body *b) {}")
        tag, mass, at = ("tag", "i1"), ("mass", "f4"), ("at", "i4", 2)
        flags = "run", "k.cl", "-b1", "-g1", "-n1", "-a", "b=b.npy"
        np.save(self.folder / "b.npy", np.array([(1, 2.5, (3, 4))], np.dtype([tag, mass, at], align=True)))
        self.assertEqual(printed(self.lathe_json(*flags, "--print", "b"), "b"), ["{1, 2.5, 3, 4}"])
        np.save(self.folder / "b.npy", np.zeros(1, np.dtype([tag, at, mass], align=True)))
        self.assertIn("records hold int where b[0].mass has type float", self.lathe(*flags, code=2).stderr)

    def test_what_python_makes_gets_the_parameters_type(self):
        self.write("make.py", "import numpy as np\ndef halves(n): return np.arange(n) / 2\ndef whole(n): return 200 * np.arange(n)\n")
        result = self.lathe_json("run", PLAIN, "-k", "add", "-a", "n=3,x=make.py:halves,y=make.py:whole", "-b4", "-on", "-n1", "--print", "z")
        self.assertEqual(printed(result, "z"), [0, 200.5, 401])
        got = self.keep("--let", "n=3", i="make.py:whole")["i"]
        self.assertEqual((got.dtype, got.tolist()), (np.int32, [0, 200, 400]))
        done = self.lathe("run", PLAIN, "-k", "keep", "-b1", "-g1", "--let", "n=3", "-a", "f=null,d=null,i=null,v=null,b=make.py:whole", code=2)
        self.assertIn("value 2 of the array: 400 does not fit unsigned char", done.stderr)

    def test_scalars_and_structs(self):
        result = self.lathe_json("run", PLAIN, "-k", "scalars", "-b1", "-g1", "-n1", "--print", "out", "-a", "byte=7,wide=-0x100000000",
                                 "-a", "2=0xffffffffffffffff,pair={1,2.5},settings={1,0.25,[0,0,0]},settings.steps[2]=-9,out=out:7")
        self.assertEqual(printed(result, "out"), [7, -2**32, 1, 2.5, 1, 0.25, -9])

    def test_unnamed_output_takes_the_inputs_count(self):
        result = self.lathe_json("run", PLAIN, "-k", "add", "-a", "n=3,x=[1,2,3],y=fill:3:10", "-b4", "-on", "-n1", "--print", "z")
        self.assertEqual(printed(result, "z"), [11, 12, 13])

    def test_in_out_buffers_are_restored(self):
        result = self.lathe_json("run", PLAIN, "-k", "scale", "-a", "n=2,a=2,y=[1,2]", "-b4", "-on", "-n5", "--print", "y")
        self.assertEqual((printed(result, "y"), len(result["time"]["samples_ns"]), result["findings"]), ([2, 4], 5, []))

    def test_images_and_samplers(self):
        result = self.lathe_json("run", PLAIN, "-k", "blur", "-a", "picture=iota<f32>:[2,3],sampler=sampler:linear:clamp,blurred=out<f32>:[2,3]",
                                 "-b1", "-g3,2", "-n1", "--print", "blurred")
        self.assertEqual(printed(result, "blurred"), [0.5, 1.5, 2, 3.5, 4.5, 5])

    def test_printf_shows_once_and_never_in_json(self):
        flags = ("run", PLAIN, "-k", "greet", "-a", "n=4", "-b1", "-g1", "-n3")
        self.assertEqual(self.lathe(*flags).stdout.count("hello 4"), 1)
        done = self.lathe(*flags, "--json", "-")
        self.assertEqual((done.stdout.count("hello"), done.stderr.count("hello 4")), (0, 1))

    def test_launch_lists(self):
        self.write("steps.yaml", f"""
            source: {PLAIN}
            args: {{n: 3, from: [1, 2, 3], to: "zeros:n"}}
            block: 4
            overall: n
            launches:
              - {{kernel: scale, args: {{a: 10, y: "@from"}}}}
              - {{kernel: relax, args: {{weight: 0.5}}}}
            repeat: 2
            swap: [from, to]
            print: [from]
            """)
        result = self.lathe_json("run", "steps.yaml", "-n3")
        self.assertEqual(printed(result, "from"), [75, 25, 50])
        self.assertLessEqual(2 * min(launch["median_ns"] for launch in result["launches"]), result["time"]["max_ns"])

    def test_flags_override_the_file_however_it_is_written(self):
        self.write("case.yaml", f"""
            source: {PLAIN}
            kernel: scalars
            block: 1
            grid: 1
            args: {{byte: 7, wide: 0, most: 0, pair: [1, 2], settings: {{tag: 5, scale: 6, steps: [7, 8, 9]}}, out: "out:7"}}
            """)
        result = self.lathe_json("run", "case.yaml", "-n1", "--print", "out", "--let", "byte=8", "-a", "settings={1,2,[3,3,3]}")
        self.assertEqual(printed(result, "out"), [8, 0, 0, 2, 1, 2, 3])

    def test_templates_against_the_files_own_host_function(self):
        for name in ("float", "__nv_bfloat16"):
            result = self.lathe_json("run", WRITTEN, "-k", f"ns::scale<{name},4>", "-a", "n=1001,a=1.5,y=random:n", "-b64", "-o", "ceil_div(n,4)",
                                     "-n1", "--reference", f"{WRITTEN}:scale_on_cpu")
            self.assertEqual((result["checked_against"], result["findings"]), (["written.cu:scale_on_cpu"], []))

    def test_a_reference_that_is_only_a_name_is_saved_as_one(self):
        (self.folder / "cases").mkdir()
        self.lathe("run", WRITTEN, "-c", "--reference", "scale_on_cpu", "--save-case", "cases/saved.yaml")
        self.assertIn("reference: scale_on_cpu\n", (self.folder / "cases/saved.yaml").read_text())

    def test_structs_with_pointers_bit_fields_and_enums(self):
        result = self.lathe_json("run", WRITTEN, "-k", "perform", "-b3", "-g1", "-n1", "--print", "out", "--let", "all=iota:5,x=@all+1",
                                 "-a", "task.negates=true,task.view={@x,3,1},task.shift={0,0,10},task.mode=Mode::Multiply",
                                 "-a", "table=[null,@x+12B],out=out:3")
        self.assertEqual((printed(result, "out"), result["findings"]), ([-26, -16, -6], []))

    def test_variables_are_set_and_restored(self):
        result = self.lathe_json("run", WRITTEN, "-k", "weigh", "-b3", "-g1", "-S12", "-n4", "-a", "weights=[1,2,3],out=out:3", "--print", "out,launches")
        self.assertEqual((printed(result, "out"), printed(result, "launches"), result["findings"]), ([3, 2, 1], [13], []))

if __name__ == "__main__":
    main()
