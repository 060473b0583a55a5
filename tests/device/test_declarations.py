"""Lathe declares NVIDIA's structs, numbers and functions by hand. Where the toolkit is installed, they must match it."""

import ctypes
import os
import re
import shutil
from pathlib import Path

from support import ROOT, LatheTest, main, skip_file

DECLARED = ROOT / "src/device/cuda"

# Lathe's struct, NVIDIA's, and their members as "ours=theirs".
COPY_SIDE = "{0}.x_bytes={1}XInBytes {0}.y={1}Y {0}.z={1}Z {0}.level={1}LOD {0}.memory_type={1}MemoryType"
COPY_SIDE += " {0}.host={1}Host {0}.address={1}Device {0}.array={1}Array {0}.pitch_bytes={1}Pitch {0}.rows={1}Height"
WHOLE_STRUCTS = [
    ("CuLaunchAttribute", "CUlaunchAttribute", "id=id value=value"),
    (
        "CuLaunchConfig",
        "CUlaunchConfig",
        "grid[0]=gridDimX grid[2]=gridDimZ block[0]=blockDimX block[2]=blockDimZ shared_bytes=sharedMemBytes"
        " stream=hStream attributes=attrs attribute_count=numAttrs",
    ),
    (
        "CuAllocationProperties",
        "CUmemAllocationProp",
        "type=type handle_types=requestedHandleTypes location_type=location.type location_id=location.id",
    ),
    ("CuAccess", "CUmemAccessDesc", "location_type=location.type location_id=location.id flags=flags"),
    (
        "CuArrayShape",
        "CUDA_ARRAY3D_DESCRIPTOR",
        "extent[0]=Width extent[1]=Height extent[2]=Depth format=Format channels=NumChannels flags=Flags",
    ),
    (
        "CuCopy3D",
        "CUDA_MEMCPY3D",
        f"{COPY_SIDE.format('from', 'src')} {COPY_SIDE.format('to', 'dst')} row_bytes=WidthInBytes rows=Height"
        " slices=Depth",
    ),
    (
        "CuResource",
        "CUDA_RESOURCE_DESC",
        "type=resType flags=flags array=res.array.hArray linear.address=res.linear.devPtr"
        " linear.format=res.linear.format linear.channels=res.linear.numChannels"
        " linear.size_bytes=res.linear.sizeInBytes pitched.address=res.pitch2D.devPtr"
        " pitched.extent[0]=res.pitch2D.width pitched.extent[1]=res.pitch2D.height"
        " pitched.pitch_bytes=res.pitch2D.pitchInBytes",
    ),
    ("CuSampling", "CUDA_TEXTURE_DESC", "edges=addressMode filter=filterMode flags=flags border=borderColor"),
]

# Of CUPTI's records Lathe declares only the start. NEWEST stands for the highest version that the toolkit has.
TIMES = "kind=kind start_ns=start end_ns=end"
RECORDS = [
    (
        "CuptiRecord",
        "CUpti_ActivityKernelNEWEST",
        f"{TIMES} correlation=correlationId grid_id=gridId symbol=name graph_node=graphNodeId",
    ),
    ("CuptiRecord", "CUpti_ActivityMemcpyNEWEST", f"{TIMES} transfer_correlation=correlationId"),
    ("CuptiRecord", "CUpti_ActivityMemsetNEWEST", f"{TIMES} transfer_correlation=correlationId"),
    (
        "CuptiExternalRecord",
        "CUpti_ActivityExternalCorrelation",
        "kind=kind external_kind=externalKind external_id=externalId correlation=correlationId",
    ),
]

# Names that older toolkits lack, with the version of CUDA that brought them.
NEWER_NAMES = {"CUDA_ERROR_TENSOR_MEMORY_LEAK": 12080}


def find_toolkit():
    nvcc = shutil.which("nvcc")
    places = [os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).resolve().parent.parent, "/usr/local/cuda"]
    return next((Path(place) for place in places if place and Path(place, "include/cuda.h").exists()), None)


TOOLKIT = find_toolkit()


def header(name):
    return next((path for path in TOOLKIT.glob(f"**/include/{name}")), None)


class Declarations(LatheTest):
    def compile(self, headers, lines):
        missing = [name for name in headers if not header(name)]
        if missing:
            self.skipTest(f"the toolkit has no {missing[0]}")

        includes = [f'#include "{header(name)}"' for name in headers]
        self.write("check.c", "\n".join([*includes, *lines]) + "\n")
        self.run_program("cc", "-fsyntax-only", "-w", "-I", ROOT / "src", "-I", TOOLKIT / "include", "check.c")

    def check_constants(self, pattern, header_name):
        found = re.findall(rf"^ +({pattern}) = (\w+)", (DECLARED / "constants.h").read_text(), re.MULTILINE)
        self.assertTrue(found)

        lines = []
        for name, value in found:
            lines.append(f"#if CUDA_VERSION >= {NEWER_NAMES.get(name, 0)}")
            lines.append(f'_Static_assert((long){name} == {value}, "{name}");\n#endif')
        self.compile([header_name], lines)

    def check_members(self, structs, header_name, *more_lines):
        lines = ['#include "device/cuda/cupti.h"', '#include "device/cuda/driver.h"', *more_lines]
        for ours, theirs, members in structs:
            for own, their in (pair.split("=") for pair in members.split()):
                same_place = f"offsetof({ours}, {own}) == offsetof({theirs}, {their})"
                same_size = f"sizeof(({ours} *)0)->{own} == sizeof(({theirs} *)0)->{their}"
                lines.append(f'_Static_assert({same_place} && {same_size}, "{ours}.{own}");')
        self.compile([header_name], lines)

    def test_the_drivers_constants(self):
        self.check_constants(r"CU(?:DA)?_\w+", "cuda.h")

    def test_cuptis_constants(self):
        self.check_constants(r"CUPTI_\w+", "cupti.h")

    def test_nvmls_constants(self):
        self.check_constants(r"NVML_\w+", "nvml.h")

    def test_the_drivers_structs(self):
        sizes = [f'_Static_assert(sizeof({ours}) == sizeof({theirs}), "{ours}");' for ours, theirs, _ in WHOLE_STRUCTS]
        self.check_members(WHOLE_STRUCTS, "cuda.h", *sizes)

    def test_cuptis_records(self):
        if not header("cupti_activity.h"):
            self.skipTest("the toolkit has no CUPTI")
        text = header("cupti_activity.h").read_text()

        def newest(name):
            stem = name.removesuffix("NEWEST")
            return name if stem == name else stem + max(re.findall(rf"\}} {stem}(\d+);", text), key=int)

        self.check_members([(ours, newest(theirs), members) for ours, theirs, members in RECORDS], "cupti.h")

    def test_the_drivers_functions(self):
        stub = next(TOOLKIT.glob("lib*/stubs/libcuda.so"), None)
        if not stub:
            self.skipTest("the toolkit has no stub of the driver")

        rows = re.findall(r'X\((\w+), "(\w*)"', (DECLARED / "driver.h").read_text())
        self.assertTrue(rows)
        driver = ctypes.CDLL(stub)
        self.assertEqual([name for name, suffix in rows if not hasattr(driver, f"cu{name}{suffix}")], [])


if __name__ == "__main__":
    if not TOOLKIT:
        skip_file("no CUDA toolkit")
    main()
