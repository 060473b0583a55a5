"""One-line mutations of a kernel's text. Loops keep their steps, so that few mutants run for ever."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

FLOAT = r"(?<![\w.])(\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+)(f?)(?![\w.])"
ROUND_TO_HALF = {
    "cuda": "__int_as_float((__float_as_int({}) + 0x1000) & ~0x1fff)",
    "opencl": "as_float((as_int({}) + 0x1000) & ~0x1fff)",
}


def scaled(factor: float) -> Callable[[re.Match], str]:
    return lambda match: f"{float(match[1]) * factor if float(match[1]) else factor - 1:.8e}{match[2]}"


# The family, a name, what to find, and what to put there.
RULES: list[tuple[str, str, str, str | Callable[[re.Match], str]]] = [
    ("bounds", "inclusive", r" ([<>]) ", r" \1= "),
    ("bounds", "exclusive", r" ([<>])= ", r" \1 "),
    ("bounds", "one-short", r" < (\w+)(?=[;)])", r" < \1 - 1"),
    ("bounds", "one-late", r"(for ?\(\w+(?: int)? \w+ ?= ?)0;", r"\g<1>1;"),
    ("indices", "next", r"(?<=\w)\[([^][]*[a-zA-Z][^][]*)\]", r"[(\1) + 1]"),
    ("indices", "neighbour", r"(?<=\w)\[([^][]*[a-zA-Z][^][]*)\]", r"[(\1) ^ 1]"),
    ("indices", "other-axis", r"\b(threadIdx|blockIdx)\.y", r"\1.x"),
    ("indices", "other-id", r"\b(get_(?:local|global|group)_id)\(1\)", r"\1(0)"),
    ("operators", "minus", r" \+ ", " - "),
    ("operators", "plus", r" - ", " + "),
    ("operators", "times", r" / ", " * "),
    ("operators", "assign", r" [-+]= ", " = "),
    ("operators", "subtract", r" \+= ", " -= "),
    ("operators", "add", r" -= ", " += "),
    ("operators", "minimum", r"\b(f?)max(f?)\(", r"\1min\2("),
    ("operators", "or", r" && ", " || "),
    ("constants", "one-percent", FLOAT, scaled(1.01)),
    ("constants", "tenfold", FLOAT, scaled(10)),
    ("constants", "zero", r"-INFINITY|-FLT_MAX|\b1e-\d+f", "0.0f"),
    ("constants", "one-less", r"(?<![\w.<\[-])([2-9]|[1-9]\d+)(?![\w.>])", lambda match: str(int(match[1]) - 1)),
    ("barriers", "removed", r"__syncthreads\(\)|cg::sync\(\w+\)|\bbarrier\(\w+\)", "(void)0"),
    ("atomics", "plain", r"atomicAdd\((.*), ([^,]*)\);", r"*(\1) += \2;"),
]


@dataclass(frozen=True)
class Mutation:
    family: str
    name: str  # the line within the kernel, the column and the rule
    start: int
    end: int
    replacement: str

    def apply(self, source: str) -> str:
        return source[: self.start] + self.replacement + source[self.end :]

    def show(self, source: str) -> str:
        mutant = self.apply(source)
        return mutant[mutant.rfind("\n", 0, self.start) + 1 : mutant.index("\n", self.start)].strip()


def blanked(source: str, pattern: str) -> str:
    return re.sub(pattern, lambda match: re.sub(r"[^\n]", "\0", match[0]), source, flags=re.DOTALL | re.MULTILINE)


def find_kernel(source: str, kernel: str) -> tuple[int, int, int]:
    """Where the kernel's definition starts, where its body starts, and where that ends."""
    code = blanked(source, r"//[^\n]*|/\*.*?\*/")
    head = re.search(rf"(__global__|__kernel)[^;{{}}]*?\b{kernel}\s*\([^;{{}}]*\)[\s\0]*{{", code)
    if not head:
        raise ValueError(f"no kernel {kernel}")
    depth = 1
    for brace in re.compile("[{}]").finditer(code, head.end()):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return head.start(), head.end(), brace.end()
    raise ValueError(f"{kernel} does not end")


def all_mutations(source: str, kernel: str, language: str) -> Iterator[Mutation]:
    start, body, end = find_kernel(source, kernel)
    code = blanked(source, r"//[^\n]*|/\*.*?\*/|^[ \t]*#[^\n]*")
    code = blanked(code, r"(__shared__|__local|assert)\b[^;{]*;|\bwhile ?\([^\n]*")
    code = re.sub(r"(\bfor ?\([^;]*;[^;]*;)([^\n]*)", lambda match: match[1] + "\0" * len(match[2]), code)

    floats = "|".join(re.findall(r"\bfloat\s*\*\s*(?:__restrict__\s+)?(\w+)", source[start:body])) or "$^"
    rounded = ROUND_TO_HALF[language].format(r"\g<0>")
    precision = ("precision", "half", rf"(?<![&\w.])(?:{floats})\[[^][]*\](?!\s*[-+*/]?=[^=])", rounded)

    for family, rule, pattern, replacement in [*RULES, precision]:
        for match in re.compile(pattern).finditer(code, body, end):
            line, column = source.count("\n", start, match.start()), match.start() - code.rfind("\n", 0, match.start())
            text = replacement(match) if callable(replacement) else match.expand(replacement)
            if "\0" not in text:
                yield Mutation(family, f"{line}:{column}:{rule}", match.start(), match.end(), text)


def chosen_mutations(source: str, kernel: str, language: str, seed: int) -> list[Mutation]:
    """All of them, in a seeded order in which the families take turns, so that the rare ones are among the first."""
    generator = random.Random(f"{seed} {kernel}")
    mutations = list(all_mutations(source, kernel, language))
    generator.shuffle(mutations)

    families = sorted({mutation.family for mutation in mutations})
    generator.shuffle(families)
    by_family = [[mutation for mutation in mutations if mutation.family == family] for family in families]
    return [group[turn] for turn in range(len(mutations)) for group in by_family if turn < len(group)]
