"""Programs as real projects write and build them: with macros, a main in C, and a compilation database."""

import json
import re

from fusing import LATHE_CC, PROGRAMS, FuseTest
from support import main


class Projects(FuseTest):
    def test_macros_and_large_functions(self):
        source = PROGRAMS / "macros.cu"
        report = self.fuse(source)
        for line in re.findall(r"report: ([^\n*]*[^\s*])", source.read_text()):
            self.assertIn(line, report)
        self.compiler = LATHE_CC  # the emulator finds no launches in macros
        self.assert_same_results(source, "macros.new.cu", [(1000,)])

    def test_a_c_main_spaced_brackets_and_a_compilation_database(self):
        self.write(
            "src/main.c",
            "#include <stdlib.h>\nvoid start(int), first(int), second(int), finish(int);\n"
            "int main(int argc, char **argv) { int n = argc > 1 ? atoi(argv[1]) : SIZE, *new = malloc(4); start(n);\n"
            "for (int t = 0; t < 6; t++) { first(n); second(n); if (t == 2) finish(n); } finish(n); return !new; }\n",
        )
        self.write(
            "src/kernels.cu",
            '#include "common.cuh"\nstatic float *a, *b;\nextern "C" {\n'
            "void start(int n) { a = new_field(n, 1, 0, 1); b = new_field(n, 2, 0, 1); }\n"
            "void first(int n) { twice << <LINE(n) >> >(b, a, n); }\n"
            "void second(int n) { twice << <LINE(n) >> >(a, b, n); }\n"
            'void finish(int n) { print_digest("a", a, n); print_digest("b", b, n); } }\n',
        )
        self.write("build/includes.rsp", f'-I"{PROGRAMS}"\n')
        commands = [
            {"directory": ".", "file": "../src/main.c", "arguments": ["cc", "-std=c11", "-D", "SIZE=(1<<24)"]},
            {
                "directory": str(self.folder / "build"),
                "file": "../src/kernels.cu",
                "command": "nvcc '-DSIZE=(1<<24)' --options-file includes.rsp -c ../src/kernels.cu",
            },
        ]
        self.write("build/compile_commands.json", json.dumps(commands))
        report = self.fuse("-p", "build", "--verify", "--args", "1000")
        self.assertIn("fused_1: twice, twice_2", report)
        self.assertIn("\nverified", report)
        self.assertEqual((self.folder / "main.new.c").read_text(), (self.folder / "src/main.c").read_text())

        self.assertIn("has no command for main.new.c", self.lathe("fuse", "-p", "build", "main.new.c", code=2).stderr)
        commands[0]["arguments"].append("-DODD")
        self.write("build/compile_commands.json", json.dumps(commands))
        self.assertIn("is compiled with -DODD", self.lathe("fuse", "-p", "build", code=2).stderr)


if __name__ == "__main__":
    main()
