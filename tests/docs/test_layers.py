"""The tree is as its docs say: includes point one way, and links lead somewhere."""

import re

from support import ROOT, LatheTest, main


def anchors(page):
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)]


class Layers(LatheTest):
    def test_includes_point_down(self):
        rows = [re.findall(r"`src/(\w+)/`", line.split("|")[1]) for line in (ROOT / "docs/architecture.md").read_text().splitlines()
                if line.startswith("| `src/")]
        depth = {folder: number for number, row in enumerate(rows) for folder in row}
        wrong = []
        for path in ROOT.glob("src/**/*.[ch]"):
            own = path.relative_to(ROOT / "src").parts[0]
            wrong += [f"{path.name} includes {other}" for other in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
                      if other != own and other in depth and depth[other] <= depth[own]]
        self.assertEqual(wrong, [])

    def test_links(self):
        broken = []
        for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
            for file, heading in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
                target = page.parent / file if file else page
                if (file or heading) and (not target.exists() or heading and heading not in anchors(target)):
                    broken.append(f"{page.name}: {file}#{heading}")
        self.assertEqual(broken, [])


if __name__ == "__main__":
    main()
