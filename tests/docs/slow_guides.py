"""The commands in the README and the guide do what those say."""

import os
import re
import shlex
import shutil

from support import BIN, ROOT, LatheTest, main


def console_commands(page):
    """Each `$ command` of a console block, with the lines shown under it."""
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        for command in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            first, *shown = command.splitlines()
            yield shlex.split(first, comments=True), shown


class Guides(LatheTest):
    def follow(self, page):
        commands = list(console_commands(page))
        self.assertGreater(len(commands), 3)
        for words, shown in commands:
            with self.subTest(shlex.join(words)):
                fails = any("error" in line or "transpose.cu:" in line for line in shown)
                done = self.run_program(*words, code=int(fails), env={"PATH": f"{BIN}:{os.environ['PATH']}"})
                for line in shown:
                    self.assertIn(line.strip(), done.stdout + done.stderr)

    def test_guide(self):
        shutil.copytree(ROOT / "examples/guide", self.folder, dirs_exist_ok=True)
        self.assertIn((self.folder / "transpose.yaml").read_text(), (ROOT / "docs/guide.md").read_text())
        self.follow("docs/guide.md")

    def test_readme(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        self.follow("README.md")


if __name__ == "__main__":
    main()
