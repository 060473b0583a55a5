#!/usr/bin/env python3
"""What kat costs: instructions beside hand-written intrinsics, and compile time and run time beside CUB.

Needs the CUDA toolkit. The instruction counts need nvdisasm (on PATH, or --nvdisasm); only run times need a GPU.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "kat")]

from kat_support import CUDA, INCLUDE, NVCC, ROOT, nvrtc  # noqa: E402
from support import has_cuda_gpu  # noqa: E402

# The type of the operands a, b and c and of the array p; kat's expression; the hand-written one.
WRAPPERS = [
    ("unsigned", "linear_grid::thread::global_id()", "blockIdx.x * blockDim.x + threadIdx.x"),
    ("unsigned", "linear_grid::lane::id()", "threadIdx.x % 32"),
    ("unsigned", "linear_grid::warp::id()", "threadIdx.x / 32"),
    ("unsigned", "thread::id()", "threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)"),
    ("unsigned", "block::size()", "blockDim.x * blockDim.y * blockDim.z"),
    ("unsigned", "builtins::population_count(a)", "__popc(a)"),
    ("long long", "builtins::population_count(a)", "__popcll(a)"),
    ("int", "builtins::count_leading_zeros(a)", "__clz(a)"),
    ("long long", "builtins::count_leading_zeros(a)", "__clzll(a)"),
    ("unsigned", "builtins::bit_reverse(a)", "__brev(a)"),
    ("int", "non_builtins::find_first_set(a)", "__ffs(a)"),
    ("unsigned", "non_builtins::rotate_left(a, b)", "__funnelshift_l(a, a, b)"),
    ("int", "builtins::multiplication_high_bits(a, b)", "__mulhi(a, b)"),
    ("unsigned long long", "builtins::multiplication_high_bits(a, b)", "__umul64hi(a, b)"),
    ("int", "builtins::minimum(a, b)", "::min(a, b)"),
    ("float", "builtins::maximum(a, b)", "fmaxf(a, b)"),
    ("int", "builtins::absolute_value(a)", "::abs(a)"),
    ("long long", "builtins::absolute_value(a)", "llabs(a)"),
    ("float", "builtins::divide(a, b)", "fdividef(a, b)"),
    ("float", "builtins::clamp_to_unit_segment(a)", "__saturatef(a)"),
    ("int", "builtins::average(a, b)", "__hadd(a, b)"),
    ("unsigned", "builtins::average_rounded_up(a, b)", "__urhadd(a, b)"),
    ("int", "builtins::sum_with_absolute_difference(a, b, c)", "__sad(a, b, c)"),
    ("unsigned", "builtins::permute_bytes(a, b, c)", "__byte_perm(a, b, c)"),
    ("unsigned", "builtins::funnel_shift_right(a, b, c)", "__funnelshift_rc(a, b, c)"),
    ("float", "builtins::load_global_with_non_coherent_cache(p)", "__ldg(p)"),
    ("float4", "builtins::load_global_with_non_coherent_cache(p)", "__ldg(p)"),
    ("unsigned", "log2_of_power_of_2(a)", "31 - __clz(a)"),
    ("unsigned", "builtins::warp::ballot(a)", "__ballot_sync(~0u, a)"),
    ("int", "warp::all_lanes_satisfy(a)", "__all_sync(~0u, a)"),
    ("int", "warp::num_lanes_satisfying(a)", "__popc(__ballot_sync(~0u, a))"),
    ("int", "builtins::warp::get_matching_lanes(a)", "__match_any_sync(~0u, a)"),
    ("long long", "builtins::warp::get_matching_lanes(a)", "__match_any_sync(~0u, a)"),
    ("int", "warp::get_active_lanes()", "__activemask()"),
    ("float", "shuffle_down(a, 1)", "__shfl_down_sync(~0u, a, 1)"),
    ("double", "shuffle_xor(a, 4)", "__shfl_xor_sync(~0u, a, 4)"),
    ("__half2", "shuffle_up(a, 2)", "__shfl_up_sync(~0u, a, 2)"),
    ("int", "warp::get_from_lane(a, b)", "__shfl_sync(~0u, a, b)"),
    ("int", "warp::sum(a)", "__reduce_add_sync(~0u, a)"),
    ("unsigned", "warp::max(a)", "__reduce_max_sync(~0u, a)"),
    ("int", "atomic::add(p, a)", "atomicAdd(p, a)"),
    ("float", "atomic::add(p, a)", "atomicAdd(p, a)"),
    ("double", "atomic::add(p, a)", "atomicAdd(p, a)"),
    ("__half", "atomic::add(p, a)", "atomicAdd(p, a)"),
    ("__nv_bfloat16", "atomic::add(p, a)", "atomicAdd(p, a)"),
    ("int", "atomic::subtract(p, a)", "atomicSub(p, a)"),
    ("long long", "atomic::min(p, a)", "atomicMin(p, a)"),
    ("unsigned", "atomic::bitwise_or(p, a)", "atomicOr(p, a)"),
    ("float", "atomic::exchange(p, a)", "atomicExch(p, a)"),
    ("unsigned", "atomic::increment(p, a)", "atomicInc(p, a)"),
    ("int", "atomic::compare_and_swap(p, a, b)", "atomicCAS(p, a, b)"),
]

KAT_KERNEL = """#include <kat/on_device/sequence_ops/block.cuh>
__global__ void kernel(float *x) {
    float *own = x + 4 * threadIdx.x;
    own[0] = kat::warp::sum(own[0]);
    own[1] = kat::warp::prefix_sum(own[1]);
    own[2] = kat::block::sum(own[2]);
    own[3] = kat::block::prefix_sum(own[3]);
}"""

CUB_KERNEL = """#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
__global__ void kernel(float *x) {
    __shared__ cub::WarpReduce<float>::TempStorage a[8];
    __shared__ cub::WarpScan<float>::TempStorage b[8];
    __shared__ cub::BlockReduce<float, 256>::TempStorage c;
    __shared__ cub::BlockScan<float, 256>::TempStorage d;
    float *own = x + 4 * threadIdx.x;
    own[0] = cub::WarpReduce<float>(a[threadIdx.x / 32]).Sum(own[0]);
    cub::WarpScan<float>(b[threadIdx.x / 32]).InclusiveSum(own[1], own[1]);
    own[2] = cub::BlockReduce<float, 256>(c).Sum(own[2]);
    cub::BlockScan<float, 256>(d).InclusiveSum(own[3], own[3]);
}"""


def output_of(*argv: object) -> str:
    return subprocess.run([str(word) for word in argv], check=True, stdout=subprocess.PIPE, text=True).stdout


def count_instructions(folder: Path, nvdisasm: str) -> None:
    source = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <kat/kat.cuh>\n"
    for index, (operand, ours, theirs) in enumerate(WRAPPERS):
        for side, expression in ("kat", f"kat::{ours}"), ("hand", theirs):
            source += (f'extern "C" __global__ void {side}{index}({operand} *p, {operand} *x) {{ x += threadIdx.x * 3; '
                       f"const {operand} a = x[0], b = x[1], c = x[2]; x[0] = {expression}; }}\n")
    (folder / "wrappers.cu").write_text(source)
    output_of(NVCC, "-arch=sm_90", "-w", "-cubin", f"-I{INCLUDE}", folder / "wrappers.cu", "-o", folder / "w.cubin")
    parts = re.split(r"^\.text\.(\w+):", output_of(nvdisasm, "-c", folder / "w.cubin"), flags=re.M)
    counts = {name: len(re.findall(r"/\*[0-9a-f]{4}\*/\s+(?!NOP)\S", code)) for name, code in zip(parts[1::2], parts[2::2])}
    print("SASS instructions in the whole kernel, sm_90\n kat hand")
    for index, (operand, ours, _) in enumerate(WRAPPERS):
        print(f"{counts[f'kat{index}']:4} {counts[f'hand{index}']:4}  {ours} on {operand}")
    free = sum(counts[f"kat{index}"] <= counts[f"hand{index}"] for index in range(len(WRAPPERS)))
    print(f"{free} of {len(WRAPPERS)} wrappers have no more instructions than the hand-written form\n")


def compile_seconds(source: str) -> float:
    start = time.process_time()
    # The variable keeps NVRTC's own cache from answering.
    cubin, log = nvrtc(f"{source}\n__device__ long long unique = {time.time_ns()};", f"-I{CUDA}/include/cccl")
    if cubin is None:
        sys.exit(log)
    return time.process_time() - start


def time_compiles() -> None:
    rounds = [(compile_seconds(KAT_KERNEL), compile_seconds(CUB_KERNEL)) for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*rounds))
    print(f"NVRTC, source to cubin, CPU time: kat {ours:.3f} s, CUB {theirs:.3f} s, {theirs / ours:.1f} times faster\n")


def time_collectives(folder: Path, program: Path | None) -> None:
    if program is None:
        program = folder / "collectives"
        output_of(NVCC, "-std=c++17", "-arch=native", f"-I{INCLUDE}", ROOT / "benchmarks/kat/collectives.cu", "-o", program)
    print("collective    type   block  kernel     kat us   CUB us  kat/CUB  told the block size")
    for row in map(json.loads, output_of(program.resolve()).splitlines()):
        print("{collective:13} {type:6} {block:5}  {kernel:8} {kat_us:8.1f} {cub_us:8.1f}".format(**row),
              f"{row['kat_us'] / row['cub_us']:8.3f} {row['told_us'] / row['cub_us']:8.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvdisasm", default=shutil.which("nvdisasm") or shutil.which(f"{CUDA}/bin/nvdisasm"))
    parser.add_argument("--collectives", type=Path, help="benchmarks/kat/collectives.cu, already built")
    options = parser.parse_args()
    if not NVCC:
        print("skipped: kat's benchmarks need the CUDA toolkit")
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.nvdisasm:
            count_instructions(Path(folder), options.nvdisasm)
        else:
            print("instruction counts skipped: no nvdisasm\n")
        time_compiles()
        if has_cuda_gpu():
            time_collectives(Path(folder), options.collectives)
        else:
            print("run times skipped: no NVIDIA GPU")


if __name__ == "__main__":
    main()
