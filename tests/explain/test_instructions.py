"""The instructions that counting works out give the known values of tests/translate/instructions.txt.

Each value becomes a store that runs only if the result is right, so the counts of the PTX's lines give the verdicts.
"""

import re
import struct

import numpy as np
from explaining import ExplainTest
from support import ROOT, main

WIDTHS = {"h": 16, "r": 32, "l": 64, "n": 32, "f": 32, "d": 64, "H": 16, "B": 16}

# Floats are always rounded to nearest, denormals are kept, and the two zeros are equal.
INEXACT = r"\.(rz|rm|rp|ftz|NaN|xorsign|relu|satfinite)\b|x2|nan|^m(in|ax)\.f.*0$"
# Lines that need more registers than the two that the kernel declares.
SEQUENCE = r"[|{]|\bt(?!32|p)\w*\b"


def bits_of(kind, text):
    if kind in "hrlnp":
        return int(text, 0) % (1 << WIDTHS.get(kind, 1))

    value = float.fromhex(text) if "0x" in text else float(text)
    if kind == "H":
        return int(np.float16(value).view(np.uint16))
    packed = int.from_bytes(struct.pack("<d" if kind == "d" else "<f", value), "little")
    return packed >> 16 if kind == "B" else packed


def known_values():
    for line in (ROOT / "tests/translate/instructions.txt").read_text().splitlines():
        instruction, _, values = line.partition(" : ")
        for example in (
            values.split(";") if values and not line.startswith("#") and not re.search(SEQUENCE, instruction) else []
        ):
            if "=" in example and not re.search(INEXACT, instruction + example.partition("=")[2]):
                yield instruction, example


def check_of(instruction, example):
    """One line of PTX."""
    sources, _, result = example.partition("=")
    sources, setup = sources.split(), []

    def source(match):
        name, kind = f"s{len(setup)}", match[1]
        bits = bits_of(kind, sources[len(setup)])
        if kind == "p":
            setup.append(f".reg .pred {name}; setp.ne.b32 {name}, {bits}, 0;")
        else:
            setup.append(f".reg .b{WIDTHS[kind]} {name}; mov.b{WIDTHS[kind]} {name}, {bits};")
        return name

    kind = re.search(r"=(\w)", instruction)[1]
    code = re.sub(r"=\w", "result", re.sub(r"%(\w)\b", source, instruction))
    expected = bits_of(kind, result.strip())
    if kind == "p":
        declaration, verdict = ".pred", f"xor.pred right, result, {1 - expected};"
    else:
        declaration, verdict = f".b{WIDTHS[kind]}", f"setp.eq.b{WIDTHS[kind]} right, result, {expected};"
    return f"{{ {' '.join(setup)} .reg {declaration} result; {code}; {verdict} @right st.global.u32 [out], 1; }}"


class Instructions(ExplainTest):
    def test_known_values(self):
        examples = list(known_values())
        head = ".version 8.0 .target sm_90 .address_size 64 .visible .entry check(.param .u64 p) {"
        head += " .reg .pred right, tp; .reg .b32 t32; .reg .b64 out; ld.param.u64 out, [p];"
        self.write("check.ptx", "\n".join([head, *(check_of(*example) for example in examples), "ret; }\n"]))

        (self.folder / "toolkit").mkdir()
        flags = ["-a", "0=zeros<u32>:1", "-b", 1, "-g", 1]
        explanation = self.explain("check.ptx", *flags, env={"CUDA_ROOT": str(self.folder / "toolkit")})
        right = {row["line"] for row in explanation["lines"] if row["store_sectors"]}
        unknown = re.findall(r"depends on '([\w.]+)'", " ".join(explanation["missing"]))

        wrong = [example for line, example in enumerate(examples, 2) if line not in right]
        self.assertEqual([example for example in wrong if not set(example[0].split()) & set(unknown)], [])
        self.assertGreater(len(right), 200)


if __name__ == "__main__":
    main()
