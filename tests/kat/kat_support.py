"""What kat's tests and its benchmark share: the headers, the test programs, and the three compilers."""

import ctypes
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ROOT, LatheTest

INCLUDE = ROOT / "include"
PROGRAMS = ROOT / "tests/kat/programs"
HEADERS = sorted(path.relative_to(INCLUDE) for path in (INCLUDE / "kat").rglob("*.*") if "hopper" not in path.parts)
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
CUDA = Path(NVCC).resolve().parent.parent if NVCC else None


def nvrtc(source, *options, arch="sm_90"):
    """Compiles source text. Returns the cubin, or None, and the log."""
    library = ctypes.CDLL(str(CUDA / "lib64/libnvrtc.so"))
    program = ctypes.c_void_p()
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"source.cu", 0, None, None)
    words = [f"-arch={arch}", f"-I{INCLUDE}", f"-I{CUDA}/include", *options]
    failed = library.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*map(str.encode, words)))

    def fetch(name):
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{name}")(program, content)
        return content.raw

    result = None if failed else fetch("CUBIN"), fetch("ProgramLog").rstrip(b"\0").decode()
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return result


def in_parallel(function, items):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(function, items))


def lines_of_text_program(has_va_list):
    """What text.cu prints, in 11 blocks of 33 threads."""
    lines = ["printf 1", "scratch 2", "G level 3", "> (3, 4)", "G moved", "copied"]
    lines += ["va_list 1", "va_list 2"] * has_va_list
    for block in range(11):
        lines += [f"T {33 * block + 32:03} = ({block:02},1,00) level 0", f"B {block:02} : level 2"]
        lines += [f"W {2 * block + warp:02} = ({block:02},{warp}) level 1" for warp in range(2)]
    return Counter(lines)


class ProgramTest(LatheTest):
    def assert_passes(self, name, *argv, has_va_list, env=None):
        *printed, verdict = self.run_program(*argv, env=env).stdout.splitlines()
        self.assertRegex(verdict, r"^passed [1-9]\d* checks$")
        self.assertEqual(Counter(printed), lines_of_text_program(has_va_list) if name == "text" else Counter())

    def assert_all_pass_on_opencl(self, env):
        # Optimising these long kernels would take PoCL several times longer than all the rest.
        env = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable", **env}

        def build_and_run(source):
            self.lathe("cc", "-O0", source, "-o", source.stem)
            self.assert_passes(source.stem, self.folder / source.stem, has_va_list=False, env=env)

        in_parallel(build_and_run, sorted(PROGRAMS.glob("*.cu")))
