"""The public library inside another program: its threads, its output, its locale and its memory."""

import unittest

from support import BUILD, IS_SANITIZED, ROOT, LatheTest, main, sanitizer_first

KERNELS = """
#define PARAMETERS int n, float a, global const float *x, global float *y
#define I get_global_id(0)
kernel void scale(PARAMETERS) { if (I < n) y[I] = a * x[I]; }
kernel void scale_slowly(PARAMETERS) { for (volatile int k = 0; k < 100; k++) if (I < n) y[I] = a * x[I]; }
kernel void scale_all_but_first(PARAMETERS) { if (I < n) y[I] = I ? a * x[I] : 1; }
kernel void scale_unguarded(PARAMETERS) { y[I] = a * x[I]; }
kernel void endless(PARAMETERS) { for (volatile int k = 1; k;) y[0] = a; }
"""
CASE = """
source: k.cl
block: 16
overall: n
args: {n: 16, a: 2.5, x: "iota:n", y: "out:n"}
print: y
samples: 9
"""
LOCALE = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
CHARACTERS = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))


class Guest(LatheTest):
    def guest(self, test, **environment):
        self.write("k.cl", KERNELS)
        self.write("case.yaml", CASE)
        library = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-llathe", "-pthread")
        self.run_program("cc", ROOT / "tests/api/guest.c", f"-I{ROOT}/include", *library, "-o", "guest")
        return self.run_program("./guest", test, env={**sanitizer_first(), **environment})

    def test_a_runner_outlives_the_thread_that_opened_it(self):
        self.guest("thread")

    def test_a_runner_follows_its_process_to_another_folder(self):
        self.write("other/k.cl", KERNELS.replace("a * x[I]", "a + x[I]"))
        self.write("other/case.yaml", CASE)
        self.guest("folder")

    def test_other_threads_keep_their_output(self):
        done = self.guest("output")
        self.assertEqual(done.stdout.count("line"), int(done.stderr.split()[-1]))

    def test_a_decimal_comma_changes_nothing(self):
        self.write("comma.source", LOCALE)
        self.write("ascii.map", f"<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n{CHARACTERS}END CHARMAP\n")
        # localedef warns of each category that the source leaves out, and exits with 1 for that.
        self.run_program("localedef", "-c", "-f", "./ascii.map", "-i", "./comma.source", "./comma", code=None)
        self.guest("locale", LOCPATH=str(self.folder), LC_NUMERIC="comma", LANG="C", LC_ALL="", LC_CTYPE="C")

    def test_interrupting(self):
        self.guest("interrupt")

    def test_comparing_and_sweeping(self):
        self.guest("compare")

    @unittest.skipIf(IS_SANITIZED, "the sanitizer's shadow memory is past any limit")
    def test_running_out_of_memory_is_an_error(self):
        self.guest("memory")


if __name__ == "__main__":
    main()
