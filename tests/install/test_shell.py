"""What a shell user meets: the manual page, odd names, and many runs at once."""

import json
from concurrent.futures import ThreadPoolExecutor

from support import BIN, BUILD, ROOT, LatheTest, main

SAXPY = ROOT / "examples/saxpy/saxpy.cl"
FLAGS = ["-a", "n=8,a=2,x=iota:n,y=iota:n", "-b4", "-on", "-n1"]


class Shell(LatheTest):
    def test_the_manual_has_every_command_and_flag(self):
        manual = (BUILD / "share/man/man1/lathe.1").read_text().replace("\\&", "").replace("\\-", "-")
        commands = [line.split()[0] for line in self.lathe("--help").stdout.splitlines() if line.startswith("  ")]
        self.assertGreater(len(commands), 7)
        for command in commands:
            self.assertIn(f'.SH "lathe {command}"', manual)
            for line in self.lathe(command, "--help").stdout.splitlines():
                if line[6:8] == "--":
                    self.assertIn(line[6:].split()[0], manual)

    def test_names_stay_text(self):
        name = "=it's <a> $(touch made).cl"
        self.write(name, SAXPY.read_text())
        self.lathe("run", name, *FLAGS, "--save-case", "odd.yaml")
        self.assertEqual(self.lathe_json("run", "odd.yaml")["source"], name)
        self.assertFalse((self.folder / "made").exists())

    def test_the_library_example(self):
        example = BUILD / "examples/block_sizes"
        case = ROOT / "examples/saxpy/saxpy.yaml"
        self.assertRegex(self.run_program(example, case, "args/n", "1000", "samples", "2", "source", SAXPY).stdout, r"block  64: .* us on .*\nblock 256")
        self.assertIn("did you mean 'block'", self.run_program(example, case, "blok", "1", code=2).stderr)

    def test_sixteen_runs_share_a_cache_and_survive_its_damage(self):
        cache = {"XDG_CACHE_HOME": str(self.folder / "cache"), "POCL_CACHE_DIR": str(BUILD / "test-cache/pocl/kcache")}
        self.write("ref.c", "void f(int n, float a, const float *x, float *y) { while (n--) y[n] += a * x[n]; }")
        command = ["run", SAXPY, *FLAGS, "--reference", "ref.c"]
        self.lathe(*command)
        with ThreadPoolExecutor(16) as pool:
            results = list(pool.map(lambda _: self.lathe_json(*command, env=cache), range(16)))
        self.assertEqual({json.dumps(result["checked_against"]) for result in results}, {'["ref.c:f"]'})
        entries = [path for path in (self.folder / "cache/lathe").rglob("*") if path.is_file() and path.stat().st_size]
        self.assertTrue(entries)
        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:-3])
        self.lathe(*command, env=cache)


if __name__ == "__main__":
    main()
