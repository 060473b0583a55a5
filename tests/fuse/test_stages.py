"""The stage files, what editing them does, annotations, and logga."""

import re
import shutil

from fusing import EXAMPLES, FuseTest
from support import BIN, ROOT, main

SAMPLE = ROOT / "tests" / "formats" / "fuse-1"


class Stages(FuseTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(SAMPLE, self.folder, dirs_exist_ok=True)
        self.stages = self.folder / "chain.fuse"

    def edit(self, name, old, new):
        path = self.stages / name
        text, count = re.subn(old, new, path.read_text(), count=1, flags=re.S)
        self.assertEqual(count, 1)
        path.write_text(text)

    def refusal(self, *args):
        return self.lathe("fuse", "chain.cu", *args, code=2).stderr

    def test_the_sample_gives_the_same_code_as_one_run(self):
        self.fuse("chain.cu", "--from", "code", "-o", "staged.cu")
        self.fuse("chain.cu", "--stages", "again")
        self.assertEqual((self.folder / "staged.cu").read_text(), (self.folder / "chain.new.cu").read_text())
        for picture in ("ddg", "oeg", "ddg.new", "oeg.new"):
            self.assertIn("<svg", (self.folder / "again" / f"{picture}.svg").read_text())

    def test_metadata_and_graphs_steer_the_search(self):
        self.edit("metadata.yaml", "fuse: true", "fuse: false")
        self.edit("ddg.dot", r"}\s*$", '"1:c#1" -> "1:first";\n}')
        report = self.fuse("chain.cu", "--from", "search")
        self.assertIn("fused_1: second, third\n", report)
        self.assertNotIn("never stored", report)
        self.edit("oeg.dot", r"}\s*$", '"1:second" -> "1:third" [fuse=never]\n}')
        self.assertIn("Nothing was fused", self.fuse("chain.cu", "--from", "search"))

    def test_an_edit_cannot_permit_what_is_illegal(self):
        self.edit("oeg.dot", r'"1:first" -> "1:second"[^\n]*', "")
        self.edit("plan.yaml", "groups:.*", "groups: [[first, third]]\n")
        self.assertRegex(self.refusal("--from", "code"), r"plan.yaml:\d+: .* in a circle")
        self.edit("plan.yaml", "third", "thrid")
        self.assertIn("did you mean 'third'", self.refusal("--from", "code"))
        self.assertFalse((self.folder / "chain.new.cu").exists())

    def test_stale_and_later_files_are_refused(self):
        self.assertIn("stale", self.refusal("--from", "code", "-DOTHER"))
        self.edit("plan.yaml", "lathe: 1", "lathe: 2")
        self.assertIn("format version 2", self.refusal("--from", "code"))

    def test_annotations(self):
        source = self.folder / "chain.cu"
        costly = source.read_text().replace("2 * a[i]", "powf(a[i], powf(a[i], powf(a[i], 0.1f)))")
        source.write_text(costly)
        self.assertIn("[slower]: first, second", self.fuse("chain.cu"))
        source.write_text(re.sub(r"( +(first|second)<<<)", r"#pragma lathe fuse group(both)\n\1", costly))
        self.assertIn("fused_1: first, second", self.fuse("chain.cu"))
        source.write_text("#pragma lathe fuse of\n" + costly)
        self.assertIn("chain.cu:1: 'of' is not an annotation", self.refusal())

    def test_logga_searches_a_stage_folder(self):
        (self.stages / "plan.yaml").unlink()
        self.write("input", "stageDirectory = chain.fuse\nfitnessFunction = 3\npopulationSize = 20\nrandSeed = 1\n")
        self.assertIn("{first second third}", self.run_program(BIN / "logga", "input").stdout)
        self.assertIn("first, second, third", (self.stages / "plan.yaml").read_text())


class Logga(FuseTest):
    def test_the_examples_give_their_output_files(self):
        inputs = sorted((EXAMPLES / "logga").glob("input.*"))
        self.assertTrue(inputs)
        for path in inputs:
            printed = self.run_program(BIN / "logga", path).stdout
            stem = path.name.replace("input", "output")
            self.assertEqual(printed, (self.folder / f"{stem}.log").read_text())
            for name in (f"{stem}.log", f"{stem}.fitness", f"{stem}.model"):
                self.assertEqual((self.folder / name).read_text(), (path.parent / name).read_text())

    def test_help_and_errors(self):
        self.assertIn("-paramDescription", self.run_program(BIN / "logga", "-h").stdout)
        self.assertRegex(self.run_program(BIN / "logga", "-paramDescription").stdout, r"populationSize +long +1200")
        for text, cause in (("populationsize = 3", "input:1: 'populationsize' is not a parameter; did you mean"),
                            ("pause = 0\npause = 0", "input:2: pause is set twice"),
                            ("epsilon 0.1", "'=' is missing"), ("fitnessFunction = 5", "must be from 0 to 3")):
            self.write("input", text)
            self.assertRegex(self.run_program(BIN / "logga", "input", code=2).stderr, f"^ERROR: .*{re.escape(cause)}")
        for arguments in (["missing"], ["input", "input"]):
            self.assertRegex(self.run_program(BIN / "logga", *arguments, code=2).stderr, "^ERROR: ")


if __name__ == "__main__":
    main()
