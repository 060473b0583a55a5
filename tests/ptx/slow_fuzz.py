"""Many more mutations of PTX than the quick test makes, under AddressSanitizer and UndefinedBehaviorSanitizer."""

from support import BUILD, ROOT, LatheTest, main


class Fuzzing(LatheTest):
    def test_parser_and_translator(self):
        base = [ROOT / "src/base" / f"{name}.c" for name in ("arena", "error", "file", "map", "scalar", "text")]
        self.run_program("cc", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE",
                         "-DCL_TARGET_OPENCL_VERSION=120", "-I", ROOT / "src", "-I", ROOT / "tests", "-o", "fuzz",
                         ROOT / "tests/ptx/test_parser.c", *ROOT.glob("src/ptx/*.c"), *ROOT.glob("src/translate/**/*.c"),
                         *base, next(BUILD.rglob("liblathe_internal.a")), "-lcmocka", "-lxxhash", "-lm")
        self.run_program("env", "-C", ROOT, self.folder / "fuzz", env={"LATHE_FUZZ_ROUNDS": "8000"})


main()
