"""Makes a test of each kernel in gallery/: its bug must be caught, and its right twin must raise nothing."""

import re
import shutil

from support import ROOT, LatheTest

GALLERY = ROOT / "tests/run/gallery"
ENTRY = re.compile(r"// run: (.*)\n// finds: (\d) (\S+) (\S+) (.*)\n__\w+ void (\w+)\(.*?\n}", re.DOTALL)


def entries(on_gpu):
    for path in sorted(GALLERY.iterdir()):
        text = path.read_text()
        for start in re.finditer("^// run: ", text, re.MULTILINE):
            match = ENTRY.match(text[start.start():text.index("\n}\n", start.start()) + 2])
            here = match.group(0).find("// here")
            line = text.count("\n", 0, start.start() + here) + 1 if here >= 0 else None
            if not (on_gpu and "cpu-only" in match.group(1)):
                yield path, line, match.groups()


def make_test(path, line, flags, code, kind, argument, words, kernel):
    def test(self):
        if "--sanitize" in flags and not (shutil.which("oclgrind") or shutil.which("compute-sanitizer")):
            self.skipTest("no sanitizer is installed")
        twin = f"--reference {kernel} --reference-arg bug=0"
        command = ["run", path, "-k", kernel, "-n", "2", *flags.replace("cpu-only", "").replace("twin", twin).split()]
        result = self.lathe_json(*command, "-a", "bug=1", code=int(code))
        pattern = words if "\\" in words or "|" in words or "[A" in words else re.escape(words)
        self.assertEqual("time" in result, code == "0")
        if code == "4":
            self.assertRegex(result["error"], pattern)
        else:
            messages = "\n".join(f["message"] for f in result["findings"]
                                 if f["kind"].startswith(kind) and (f["argument"] or "-") == argument)
            self.assertRegex(messages, pattern, result["findings"])
            if line:
                self.assertIn(f"{path.name}:{line}:", messages)
        result = self.lathe_json(*command, "-a", "bug=0")
        self.assertEqual(result["findings"], [])
        self.assertGreater(result["time"]["median_ns"], 0)
    return test


def gallery_tests(wanted, on_gpu=False):
    tests = {f"test_{path.stem}_{groups[-1]}": make_test(path, line, *groups)
             for path, line, groups in entries(on_gpu) if wanted(path, groups[0])}
    return type("Gallery", (LatheTest,), tests)
