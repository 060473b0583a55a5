"""A replacement that is right on the captured launch alone is refused, or guarded, before it can give a wrong result."""

import shlex
import sys

import fake_cuda
from support import BIN, ROOT, main
from test_apply import ApplyTest

APPLICATION = ROOT / "tests/apply/drifting_application.cu"
SETTINGS = (
    "struct Settings { const float *in; float *out; float gain; bool is_used; float slope; const float *stale; };"
)
LEAKY = "{ float v = %s[threadIdx.x]; %s[threadIdx.x] = v < 0 ? %s * v : 2 * v; }"


class Drifting(ApplyTest):
    """These depend on whether the code is PTX, which is read, or a cubin, which is probed."""

    def edit(self, habit, source):
        if not (self.folder / "my cases").exists():
            self.capture(arguments=[habit])
        [case] = (self.folder / "my cases").iterdir()
        return case, self.write("edited.cu", source)

    def refusal(self, habit, source):
        done = self.lathe("apply", *self.edit(habit, source), "--", self.application, habit, code=1)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_a_member_that_the_replacement_does_not_follow_is_guarded(self):
        plain = "__global__ void member(float *out0, const float *in0)" + LEAKY % ("in0", "out0", "0.25f")
        self.assertEqual(self.counts(*self.edit("member", plain), arguments=["member"]), (11, 0, 5))
        self.assertIn("of argument 0 was not the captured one", self.row["problem"])
        self.assertEqual(self.counts(*self.edit("member", plain), arguments=["padding"]), (15, 1, 0))

        whole = SETTINGS + "__global__ void member(Settings s)" + LEAKY
        ignoring, following = whole % ("s.in", "s.out", "0.25f"), whole % ("s.in", "s.out", "s.slope")
        self.assertEqual(self.counts(*self.edit("member", ignoring), arguments=["member"]), (11, 0, 5))
        self.assertEqual(self.counts(*self.edit("member", following), arguments=["member"]), (15, 1, 0))

    def test_a_branch_on_data_that_a_struct_points_at(self):
        source = SETTINGS + "__global__ void member(Settings s) { s.out[threadIdx.x] = s.gain * s.in[threadIdx.x]; }"
        self.assertIn("but not on floats of both signs", self.refusal("member", source))

    def test_a_large_variable_of_an_original_that_adds_atomically(self):
        source = "__global__ void lookup(float *total, const float *in) { atomicAdd(total, in[threadIdx.x] / 3); }"
        self.assertIn("depends on the variable 'table'", self.refusal("lookup", source))

    def test_a_variable_that_only_a_rare_branch_writes(self):
        source = "__global__ void flagged(float *out, const float *in) { out[threadIdx.x] = 2 * in[threadIdx.x]; }"
        self.assertIn("the variable 'overflows'", self.refusal("flagged", source))


class Probes(Drifting):
    BUILD = [BIN / "cocl", APPLICATION]

    def test_a_variable_that_is_declared_and_half_read(self):
        source = """struct Coefficients { float gain, offset; }; __constant__ Coefficients coefficients;
            __global__ void affine(float *out, const float *in) { out[threadIdx.x] = coefficients.gain * in[threadIdx.x]%s; }"""
        self.assertIn("when the variable 'coefficients' has another value", self.refusal("affine", source % ""))
        case = self.edit("affine", source % " + coefficients.offset")
        self.assertEqual(self.counts(*case, arguments=["affine"]), (16, 0, 0))

    def test_a_branch_that_the_captured_floats_do_not_take(self):
        source = "__global__ void clamp(float *out, const float *in) { out[threadIdx.x] = in[threadIdx.x] + 1; }"
        self.assertIn("but not on floats that are 256 times as large", self.refusal("clamp", source))
        self.assertEqual(self.counts(*self.edit("clamp", source), "--quick", arguments=["clamp"]), (16, 0, 0))

    def test_a_branch_between_two_scales(self):
        source = "__global__ void dead_zone(float *out, const float *in) { out[threadIdx.x] = in[threadIdx.x] + 1; }"
        self.assertIn("but not on floats of many sizes", self.refusal("dead_zone", source))

    def test_an_integer_that_is_cut_to_32_bits(self):
        source = "__global__ void ticks(long long *out, const long long *in) { out[threadIdx.x] = (int)in[threadIdx.x] + 1; }"
        self.assertIn("but not on very large integers", self.refusal("ticks", source))

    def test_a_pattern_of_values_that_were_rare(self):
        source = """__global__ void crowded(signed char *out, const signed char *cells) {
            int i = blockIdx.x * blockDim.x + threadIdx.x, alive_count = 0;
            for (int k = 0; k < 9; k++) alive_count += cells[(i + k) % 4096] == 1;
            out[i] = alive_count + 1; }"""
        self.assertIn("but not on integers from all over the captured range", self.refusal("crowded", source))

    def test_a_branch_before_a_sum_of_many_threads(self):
        source = "__global__ void magnitude(float *total, const float *in) { atomicAdd(total, %s(in[threadIdx.x])); }"
        self.assertIn("but not on floats of both signs", self.refusal("magnitude", source % ""))
        self.assertEqual(self.counts(*self.edit("magnitude", source % "fabsf"), arguments=["magnitude"]), (16, 0, 0))

    def test_a_fault_in_one_element_of_thousands(self):
        source = """__global__ void wrap(float *out, const float *in) {
            int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = in[i] + (i ? in[i - 1] : 0); }"""
        self.assertIn("in 1 of 4096 elements", self.refusal("wrap", source))

    def test_a_nan_that_is_hidden(self):
        source = (
            "__global__ void rectify(float *out, const float *in) { out[threadIdx.x] = fmaxf(in[threadIdx.x], 0); }"
        )
        self.assertIn("--no-nans accepts it", self.refusal("rectify", source))
        self.assertEqual(self.counts(*self.edit("rectify", source), "--no-nans", arguments=["rectify"]), (16, 0, 0))

    def test_a_check_does_nothing_twice(self):
        source = """__global__ void report(float *out, float *const *stored, int count) {
            out[threadIdx.x] = count; if (threadIdx.x == 0 && count < 64) **stored += 1; %s }"""
        for extra, reason in {"": "stored in memory", 'if (count < 0) printf("no");': "calls printf"}.items():
            case = self.edit("report", source % extra)
            self.assertEqual(self.counts(*case, "--require", "count > 0", arguments=["report"]), (11, 0, 5))
            self.assertIn(reason, self.row["problem"])

    def test_a_const_argument_that_the_original_writes_on_other_data(self):
        source = """__global__ void sanitize(float *out, const float *in) {
            out[threadIdx.x] = (in[threadIdx.x] < 0 ? 0 : in[threadIdx.x]) + 1; }"""
        self.assertIn("'in' differs from the original", self.refusal("sanitize", source))

    def test_a_const_argument_that_the_original_writes_for_another_value(self):
        source = "__global__ void consume(float *out, const float *in, int count) { out[threadIdx.x] = in[threadIdx.x] + count; }"
        case = self.edit("consume", source)
        self.assertEqual(self.counts(*case, "--require", "count > 0", arguments=["consume"]), (11, 0, 5))
        self.assertIn("argument 1 changed", self.row["problem"])

    def test_pointers_before_their_arrays_are_captured_and_not_applied(self):
        case, _ = self.edit("from_one", "")
        self.lathe("run", case, "--quick", "-n1")
        self.assertIn("lies before", self.lathe("apply", case, "--", "true", code=2).stderr)

    def test_a_buffer_of_integers_that_is_ignored(self):
        source = "__global__ void masked(float *out, const float *in%s) { out[threadIdx.x] = in[threadIdx.x] + 1; }"
        self.assertIn("but not on large integers", self.refusal("masked", source % ", const int *mask"))
        self.assertIn("depends on what argument 2 points at", self.refusal("masked", source % ""))

    def test_a_float_is_trusted_only_between_values_that_passed(self):
        source = "__global__ void limited(float *out, const float *in, float rate) { out[threadIdx.x] = in[threadIdx.x] * %s; }"
        runs, checks, declined = self.counts(
            *self.edit("limited", source % "rate"), "--require", "rate > 0", arguments=["limited"]
        )
        self.assertEqual((runs + checks, declined), (10, 6))
        self.assertIn("with a value above 10", self.row["problem"])

        case = self.edit("limited", source % "fminf(rate, 12.5f)")
        self.assertEqual(self.counts(*case, "--require", "rate > 0", arguments=["limited"]), (15, 1, 0))

    def test_a_check_on_zeros_does_not_count(self):
        source = """__global__ void tail(float *out, const float *in, int count) {
            if (threadIdx.x < count / 4 * 4) out[threadIdx.x] = 2 * in[threadIdx.x]; }"""
        runs, checks, declined = self.counts(*self.edit("tail", source), "--require", "count > 0", arguments=["tail"])
        self.assertEqual((runs, checks, declined), (11, 1, 4))

    def test_a_form_is_checked_again_on_later_data(self):
        source = "__global__ void exact(float *out, const float *in) { out[threadIdx.x] = in[threadIdx.x] + 1; }"
        runs, checks, declined = self.counts(*self.edit("exact", source), arguments=["exact"])
        self.assertEqual((runs, checks, declined), (128, 0, 272))
        self.assertIn("some of its 128 runs may have given wrong results", self.row["problem"])


class Cubin(fake_cuda.FakeCudaTest, Drifting):
    @classmethod
    def setUpClass(cls):
        pass

    def setUp(self):
        super().setUp()
        command = shlex.join([sys.executable, str(APPLICATION.with_name("drifting_driver.py"))])
        self.application = self.folder / "application"
        self.application.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.application.chmod(0o755)

    def test_cupti_is_not_needed(self):
        source = """__global__ void clamp(float *out, const float *in) {
            out[threadIdx.x] = 1 + fminf(in[threadIdx.x], 1000); }"""
        case = self.edit("clamp", source)
        self.assertEqual(
            self.counts(*case, arguments=["clamp"], env={"FAKE_CUDA_FAIL": "cuptiSubscribe=39"}), (16, 0, 0)
        )


del Drifting

if __name__ == "__main__":
    main()
