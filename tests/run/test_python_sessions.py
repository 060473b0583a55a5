"""One Python process serves a whole command, and nothing that it computed outlives the command."""

from support import LatheTest, main

KERNEL = "kernel void k(int n, global const float *x, global float *y) { int i = get_global_id(0); if (i < n) y[i] = 2 * x[i]; }"
CASE = ("k.cl", "-a", "n=64,x=random:n,y=out:n", "-o", "n", "-n", "1")
RUN = ("run", *CASE, "-b", "32")


class Sessions(LatheTest):
    def setUp(self):
        super().setUp()
        self.write("k.cl", KERNEL)

    def build_library(self, factor):
        self.write("factor.c", f"int factor(void) {{ return {factor}; }}")
        self.run_program("cc", "-shared", "-fPIC", "factor.c", "-o", "factor.so")

    def test_answers_follow_variables_libraries_and_files(self):
        self.write(
            "ref.py",
            "import ctypes, os\n"
            "def variable(x): return int(os.environ['FACTOR']) * x\n"
            "def library(x): return ctypes.CDLL(os.path.dirname(__file__) + '/factor.so').factor() * x\n"
            "def flag(x): return (3 if os.path.exists('3') else 2) * x\n",
        )
        for factor, code in (("2", 0), ("3", 1)):
            self.build_library(factor)
            self.write(factor, "")
            for function in ("variable", "library", "flag"):
                self.lathe(*RUN, "--reference", f"ref.py:{function}", env={"FACTOR": factor}, code=code)

    def test_values_follow_variables(self):
        self.write("make.py", "import os\ndef make(n): return [float(os.environ['VALUE'])] * n\n")
        for value in (1, 2):
            self.lathe(*RUN, "-a", "x=make.py:make", "--expect", f"y=fill:n:{2 * value}", env={"VALUE": str(value)})

    def test_one_process_serves_a_sweep_and_a_search(self):
        self.write(
            "ref.py",
            "import os\n"
            "def note(): open('processes', 'a').write(f'{os.getpid()}\\n')\n"
            "def twice(x): note(); return 2 * x\n",
        )
        sweep = (*RUN, "--sweep", "n")
        search = ("tune", *CASE, "-P", "block=16,32")
        for command in (sweep, search):
            self.write("processes", "")
            self.lathe(*command, "--reference", "ref.py:twice")
            calls = (self.folder / "processes").read_text().split()
            self.assertGreater(len(calls), 1)
            self.assertEqual(len(set(calls)), 1)

    def test_a_search_ignores_other_files_in_a_listed_folder(self):
        self.write("ref.py", "import os\ndef reference(x): os.listdir('.'); open('note', 'w').close(); return 2 * x\n")
        self.lathe("tune", *CASE, "-P", "block=16,32", "--reference", "ref.py")

    def test_the_seed_reaches_torch_wherever_it_is_imported(self):
        self.write("torch.py", "seed = None\ndef manual_seed(value): global seed; seed = value\n")
        self.write("make.py", "def make(n):\n    import torch\n    return [torch.seed] * n\n")
        self.lathe(*RUN, "-a", "x=make.py:make", "--seed", "7", "--expect", "y=fill:n:14")

    def test_a_reference_that_ends_its_process_is_reported(self):
        self.write(
            "ref.py", "import os, sys\ndef leaves(): sys.exit(0)\ndef dies(): os.abort()\ndef quits(): os._exit(3)\n"
        )
        for function, words in (("leaves", "sys.exit(0)"), ("dies", "Aborted"), ("quits", "exited with code 3")):
            self.assertIn(words, self.lathe(*RUN, "--reference", f"ref.py:{function}", code=2).stderr)

    def test_the_timeout_stops_a_reference_that_hangs(self):
        self.write("ref.py", "import time\ndef k(x): time.sleep(500)\n")
        self.write("ref.c", "void k(int n, const float *x, float *y) { for (volatile int i = 0;; i = 0); }")
        for reference in ("ref.py", "ref.c"):
            errors = self.lathe(*RUN, "--reference", reference, "--timeout", "1", code=4, timeout=100).stderr
            self.assertIn("the reference timed out: it did not finish within 1 s", errors)

    def test_a_slow_reference_keeps_its_own_timeout(self):
        self.write("ref.py", "import time\ndef k(x):\n    time.sleep(1.2)\n    return 2 * x\n")
        self.write("k.yaml", "lathe: 1\nsource: k.cl\ntimeout: 1\nreference: {source: ref.py, timeout: 100}\n")
        self.lathe("run", "k.yaml", *RUN[2:], "--quick")

    def test_one_array_answers_for_the_parameter_beside_another_kernels_variable(self):
        self.write(
            "k.cu",
            "__device__ int count;\n__global__ void other() { count++; }\n"
            "__global__ void twice(float *y) { y[threadIdx.x] *= 2; }\n",
        )
        self.write("ref.py", "def reference(y): return 2 * y\n")
        result = self.lathe_json(
            "run", "k.cu", "-k", "twice", "-a", "y=random:4", "-b4", "-g1", "-n1", "--reference=ref.py"
        )
        self.assertEqual((list(result["accuracy"]), result["findings"]), (["y"], []))


if __name__ == "__main__":
    main()
