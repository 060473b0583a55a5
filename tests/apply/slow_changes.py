"""An application that changes what the captured launch had keeps its results under a replacement."""

from support import BIN, ROOT, main
from test_apply import ApplyTest, Shift


class Changes(ApplyTest):
    BUILD = [BIN / "cocl", ROOT / "tests/apply/changing_application.cu"]

    def edit(self, habit, source):
        if not (self.folder / "my cases").exists():
            self.capture(arguments=[habit])
        [case] = (self.folder / "my cases").iterdir()
        return case, self.write("edited.cu", source)

    def test_a_flag_is_a_scalar_even_where_a_check_would_pass_by_chance(self):
        source = """__global__ void store(float *out, const float *in, bool adds) {
            out[threadIdx.x] = in[threadIdx.x] + (adds ? out[threadIdx.x] : 0); }"""
        self.assertEqual(self.counts(*self.edit("flag", source), arguments=["flag"]), (11, 0, 5))
        self.assertIn("argument 2 was 0x1", self.row["problem"])

    def test_pointers_in_a_struct_that_is_passed_on_are_guarded(self):
        source = """struct Pair { const float *in; float *out; };
            __global__ void reverse(Pair pair) { pair.out[threadIdx.x] = pair.in[63 - threadIdx.x] + 1; }"""
        self.assertEqual(self.counts(*self.edit("struct", source), arguments=["struct"]), (11, 0, 5))
        self.assertIn("were one buffer", self.row["problem"])

    def test_a_harmless_overlap_does_not_vouch_for_another(self):
        source = """__global__ void flip(float *out, const float *in) {
            for (int i = 0; threadIdx.x == 0 && i < 64; i++) out[i] = in[63 - i] + 1; }"""
        runs, checks, declined = self.counts(*self.edit("overlap", source), arguments=["overlap"])
        self.assertEqual((runs, checks + declined), (11, 5))

    def test_a_variable_that_the_original_reads_must_be_declared(self):
        source = "%s __global__ void amplify(float *out, const float *in) { out[threadIdx.x] = %s * in[threadIdx.x]; }"
        done = self.lathe("apply", *self.edit("constant", source % ("", 2)), "--", self.application, "constant", code=1)
        self.assertIn("depends on the variable 'gain'", done.stderr)

        case = self.edit("constant", source % ("__constant__ float gain;", "gain"))
        self.assertEqual(self.counts(*case, arguments=["constant"]), (16, 0, 0))


class OpenCl(Shift):
    def test_other_headers_are_another_build(self):
        case = self.edit_shift("* FACTOR + OFFSET", "* 3 + 0.5f")
        self.write("headers/factor.h", "#define FACTOR 4\n")
        self.assertEqual(self.counts(case), (0, 0, 0))
        self.assertIn("another build", self.row["problem"])

    def test_a_covered_value_that_is_ignored(self):
        self.assertEqual(self.counts(self.edit_shift("+ n +", "+ 1 +"), "--require", "n > 0"), (1, 0, 2))
        self.assertIn("differs from the original", self.row["problem"])

    def test_an_out_of_order_queue_would_share_a_workspace(self):
        case = self.edit_shift("*absent)", "*absent, __global float *spare)")
        words = ("apply", case, "-a", "spare=scratch:4", "--", self.application)
        self.assertIn("ran 1 time", self.lathe(*words).stderr)

        # PoCL 5 may abort when the application's own launches run at once.
        report = self.lathe(*words, env={"OUT_OF_ORDER": "1"}, code=None).stderr
        self.assertIn("ran 0 times", report)
        self.assertIn("out-of-order queue would share", report)

    def test_a_kernel_with_an_image(self):
        self.write("headers/factor.h", "#define FACTOR 3\n")
        self.capture("-k", "sample", "--launch", "1")
        self.assertEqual(self.counts("my cases/sample"), (2, 0, 0))

        source = self.folder / "my cases/sample/kernel.cl"
        source.write_text(
            source.read_text().replace("= read_imagef(", "= fabs(read_imagef(").replace(")).x;", "))).x;")
        )
        self.assertIn(
            "but not on floats of both signs", self.lathe("apply", "my cases/sample", "--", "true", code=1).stderr
        )


if __name__ == "__main__":
    main()
