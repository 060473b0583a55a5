"""Below the layers of docs/architecture.md: folders and files depend on each other one way, and rules of who may do what."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from support import BUILD, ROOT, LatheTest, main

SOURCE_ROOTS = (ROOT / "src", ROOT / "runtime/src")

# Parsers and interpreters recurse through several files by nature. So does the lazy evaluation of a case's names.
RECURSIVE_FOLDERS = ("src/ptx", "src/plan", "src/fuse/source", "src/fuse/host", "src/fuse/kernel")


def sources():
    return [path for root in SOURCE_ROOTS for path in root.rglob("*.[ch]")]


def included(path):
    for name in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
        candidates = [folder / name for folder in (path.parent, *SOURCE_ROOTS)]
        yield from [candidate for candidate in candidates if candidate.exists()][:1]


def cycles(graph):
    """The groups of nodes that can all reach each other."""
    reachable = {}
    for start in graph:
        seen, waiting = set(), [start]
        while waiting:
            fresh = graph.get(waiting.pop(), set()) - seen
            seen |= fresh
            waiting.extend(fresh)
        reachable[start] = seen

    groups = {
        frozenset(other for other in seen if node in reachable.get(other, ())) for node, seen in reachable.items()
    }
    return sorted(sorted(group) for group in groups if len(group) > 1)


def calls_between_files():
    """From each compiled file to those whose functions it uses, by the objects' symbols."""
    definitions, uses = defaultdict(set), {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"]).resolve()
        if not any(path.is_relative_to(root) for root in SOURCE_ROOTS):
            continue

        name = str(path.relative_to(ROOT))
        symbols = subprocess.check_output(
            ["nm", "-gP", BUILD / re.search(r" -o (\S+)", entry["command"])[1]], text=True
        )
        rows = [line.split()[:2] for line in symbols.splitlines()]
        uses[name] = {symbol for symbol, kind in rows if kind == "U"}
        for symbol, kind in rows:
            if kind == "T":
                definitions[symbol].add(name)

    # Calls between top folders follow the layers. Names such as cuInit are defined by more than one library.
    def top(name):
        return name.split("/")[:2]

    return {
        name: {other for symbol in symbols for other in definitions[symbol] if top(other) == top(name)}
        for name, symbols in uses.items()
    }


class Structure(LatheTest):
    def test_the_search_for_cycles_finds_one(self):
        self.assertEqual(cycles({"a": {"b"}, "b": {"c"}, "c": {"b", "d"}}), [["b", "c"]])

    def test_sibling_folders_include_each_other_one_way(self):
        graph = defaultdict(set)
        for path in sources():
            for header in included(path):
                if header.parent != path.parent and header.parent.parent == path.parent.parent:
                    graph[str(path.parent.relative_to(ROOT))].add(str(header.parent.relative_to(ROOT)))
        self.assertEqual(cycles(graph), [])

    def test_files_call_each_other_one_way(self):
        # A pair, such as a queue and its timer, is still read as one part.
        accidental = [
            group
            for group in cycles(calls_between_files())
            if len(group) > 2
            and not any(all(name.startswith(f"{folder}/") for name in group) for folder in RECURSIVE_FOLDERS)
        ]
        self.assertEqual(accidental, [])

    def test_the_runtime_uses_only_the_lowest_layers(self):
        allowed = [ROOT / "runtime", *(ROOT / "src" / name for name in ("base", "ptx", "translate", "device"))]
        for path in (ROOT / "runtime/src").rglob("*.[ch]"):
            for header in included(path):
                self.assertTrue(any(header.is_relative_to(folder) for folder in allowed), f"{path} includes {header}")

    def matches(self, pattern, *folders):
        files = [path for folder in folders for path in (ROOT / folder).rglob("*.c")]
        self.assertTrue(files)
        return [str(path.relative_to(ROOT)) for path in files if re.search(pattern, path.read_text())]

    def test_only_the_planner_reads_the_case_tree(self):
        self.assertEqual(self.matches(r"\bcase_(get|text|list|flag|axes)\(", "src/worker", "src/memory"), [])

    def test_nothing_acts_on_the_words_of_an_error(self):
        # Another program's diagnostics have no codes, so those may be read.
        pattern = r"(strstr|strchr|starts_with)\(((err|problem|obstacle)(->|\.)message\b|result_problem)"
        self.assertEqual(self.matches(pattern, "src", "runtime/src"), [])


if __name__ == "__main__":
    main()
