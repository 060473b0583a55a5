"""What needs a GPU: streams, graphs, torch.compile, Triton, CuPy, JAX and PyTorch's extensions."""

import os
import subprocess
import sys
import threading
import time

import lathe
import pytest
from support import BIN, has_cuda_gpu

if not has_cuda_gpu():
    pytest.skip("no NVIDIA GPU", allow_module_level=True)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

N = 1 << 20
EXTENSION = """
#include <torch/extension.h>

template <typename T> __global__ void twice_kernel(const T *x, T *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + x[i];
}

torch::Tensor twice(torch::Tensor x) {
    auto y = torch::empty_like(x);
    AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "twice", [&] {
        twice_kernel<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
    });
    return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("twice", &twice); }
"""


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) + tl.load(y + at, mask=at < n), mask=at < n)


@pytest.fixture
def xy():
    return torch.randn(2, N, device="cuda").unbind()


def test_run_with_generated_buffers_and_bfloat16(write):
    source = """#include <cuda_bf16.h>
        __global__ void twice(const __nv_bfloat16 *x, __nv_bfloat16 *y) { int i = blockIdx.x * 256 + threadIdx.x; y[i] = x[i] + x[i]; }"""
    x = torch.randn(N, device="cuda", dtype=torch.bfloat16)
    result = lathe.run(
        write("twice.cu", source), args={"x": x, "y": "out:len(x)"}, block=256, overall=N, reference=lambda x: 2 * x
    )
    assert (result.ok, result.time.method) == (True, "cupti")
    assert result.outputs["y"].equal(2 * x)


def test_a_reference_file_gets_the_gpus_tensors_in_their_own_types(write):
    write(
        "twice.cu",
        "#include <cuda_bf16.h>\n__global__ void twice(__nv_bfloat16 *y) { y[threadIdx.x] += y[threadIdx.x]; }",
    )
    write(
        "ref.py",
        "import torch\n"
        "def on_gpu(y: torch.Tensor):\n    assert y.is_cuda and y.dtype != torch.float32\n    return 2 * y\n"
        "def on_host(y: torch.Tensor): return 2 * y.numpy()\n",
    )
    for function in ("on_gpu", "on_host"):
        flags = ("-a", "y=random:64", "-b64", "-g1", "-n1", "--reference", f"ref.py:{function}")
        subprocess.run([BIN / "lathe", "run", "twice.cu", *flags], check=True)


def test_a_fault_leaves_pytorch_alive(write, xy):
    source = write("trap.cu", "__global__ void trap(float *y) { __trap(); }")
    assert lathe.run(source, args={"y": xy[0]}, block=1, grid=1).status == "launch-failed"
    assert xy[0].sum().isfinite()


def test_work_on_another_stream_is_timed(xy):
    side = torch.cuda.Stream()

    def hidden(x, y):
        with torch.cuda.stream(side):
            torch.cuda._sleep(400_000)
            return x + y

    comparison = lathe.compare({"plain": torch.add, "hidden": hidden}, xy, samples=10)
    assert comparison.ok
    assert comparison["hidden"].time.median_ns > 150_000


def test_work_on_another_thread_fails(xy):
    def late(x, y):
        out = torch.empty_like(x)
        threading.Timer(0.002, torch.add, (x, y), {"out": out}).start()
        return out

    with pytest.raises(lathe.CheckFailed):
        lathe.check(late, torch.add, xy)


def test_a_kept_answer_fails(xy):
    kept = {}
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x, y: kept.setdefault(x.shape, x + y), torch.add, xy)


def test_triton_is_run_checked_and_tuned(xy):
    x, y = xy
    keys = {"args": {"x": x, "y": y, "out": torch.empty_like(x), "n": N - 3}, "grid": "ceil_div(n, BLOCK)"}

    def reference(x, y, out, n):
        out[:n] = x[:n] + y[:n]

    assert lathe.run(add, defines={"BLOCK": 1024}, reference=reference, **keys).ok
    assert not lathe.run(add, defines={"BLOCK": 1024}, reference=lambda x, y: x - y, **keys).ok

    tuning = lathe.tune(add, params={"BLOCK": [3, 32, 1024], "num_warps": [4]}, reference=reference, **keys)
    assert tuning.best == {"BLOCK": 1024, "num_warps": 4}


def test_torch_triton_and_cuda_side_by_side(write, xy):
    def with_triton(x, y):
        out = torch.empty_like(x)
        add[(N // 1024,)](x, y, out, N, BLOCK=1024)
        return out

    source = "__global__ void add(const float *x, const float *y, float *out) { int i = blockIdx.x * 256 + threadIdx.x; out[i] = x[i] + y[i]; }"
    cuda = {"source": write("add.cu", source), "args": {"out": "out:len(x)"}, "block": 256, "overall": N}
    comparison = lathe.compare({"torch": lambda x, y: x + y, "triton": with_triton, "cuda": cuda}, xy)
    assert comparison.ok, comparison
    assert all(0.3 < comparison.speedup(name).value < 3 for name in comparison)


def test_a_launch_follows_the_current_stream_and_is_captured_in_a_graph(xy):
    x, y = xy
    saxpy, expected = lathe.kernel("saxpy.cu"), y + 6 * x
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        saxpy[N // 256, 256](N, 2, x, y)
    with torch.cuda.graph(graph):
        saxpy[N // 256, 256](N, 2, x, y)
    graph.replay(), graph.replay()
    torch.testing.assert_close(y, expected)

    for arguments, words in (
        ((N, 2, x.double(), y), "x: .*float64"),
        ((N, 2, x, y.cpu()), "y: .*host"),
        ((1.5, 2, x, y), "n: "),
    ):
        with pytest.raises(lathe.BadInput, match=words):
            saxpy[1, 256](*arguments)


def test_a_launch_is_ordered_with_the_work_on_another_librarys_arrays():
    jax = pytest.importorskip("jax")
    saxpy, x = lathe.kernel("saxpy.cu"), jax.numpy.ones(N)
    for _ in range(2):  # the first round loads kernels, which waits
        with torch.cuda.stream(torch.cuda.Stream()):
            y = torch.empty(N, device="cuda")
            torch.cuda._sleep(200_000_000)
            y.fill_(1)
            saxpy[N // 256, 256](N, 2.0, x, y)
            assert y.eq(3).all()


def test_a_launch_is_an_operator_of_torch_compile(xy):
    saxpy = lathe.kernel("saxpy.cu")

    @torch.compile(fullgraph=True)
    def step(x, y):
        z = y.sin()
        saxpy[(x.numel() + 255) // 256, 256](x.numel(), 2.0, x, z)
        return z + 1

    for x, y in (xy, [each[:1000].clone() for each in xy]):
        torch.testing.assert_close(step(x, y), y.sin() + 2 * x + 1)


def test_an_exact_candidate_passes_against_tf32_convolutions():
    layer, x = torch.nn.Conv2d(64, 64, 3).cuda(), torch.randn(8, 64, 32, 32, device="cuda")

    def exact(x, factor=1):
        return factor * torch.conv2d(x.double(), layer.weight.double(), layer.bias.double()).float()

    assert lathe.check(exact, layer, x).accuracy["output"]["reference_error"] > 1e-4
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x: exact(x, 1.02), layer, x)


CAPTURING = """
import lathe, torch
x = torch.randn(64, 48, device="cuda", dtype=torch.bfloat16)
saxpy, y = lathe.kernel("saxpy.cu"), torch.ones(10, 100, device="cuda")
lathe.compare({"softmax": torch.softmax}, (x, 1), samples=3)  # so its module is loaded, and CUPTI in use
with lathe.capture(into="cases") as captured:
    saxpy[4, 256](1000, 2, y.clone(), y)
    torch.softmax(x, 1)
for case in captured.cases:
    result = lathe.run(case, samples=3).raise_for_status()
    print([(each["type"], each.get("shape")) for each in result["arguments"] if "count" in each])
"""


def test_captured_cases_have_the_tensors_types_and_shapes(write):
    printed = subprocess.check_output([sys.executable, write("capturing.py", CAPTURING)], text=True)
    assert "('float', [10, 100])" in printed
    assert "bfloat16', [64, 48])" in printed


def test_cupy():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.arange(1000, dtype="f4"), cupy.ones(1000, "f4")
    result = lathe.run(
        "saxpy.cu",
        args={"n": 1000, "a": 2, "x": x[::-1], "y": y},
        block=64,
        overall="n",
        reference=lambda x, y: 2 * x + y,
    )
    assert result.ok
    assert (result.outputs["y"] == 2 * x[::-1] + 1).all()
    assert lathe.compare({"twice": lambda x: 2 * x, "sum": lambda x: x + x}, x[::2], samples=3).ok

    with cupy.cuda.Stream():
        lathe.kernel("saxpy.cu")[4, 256](1000, 2, x, y)
        assert (y == 2 * x + 1).all()


def test_jax():
    jax = pytest.importorskip("jax")
    x = jax.random.normal(jax.random.key(0), (64, 32), "bfloat16")
    assert lathe.compare({"plain": lambda x: x + x, "jit": jax.jit(lambda x: 2 * x)}, x, samples=3).ok
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x: 3 * x, lambda x: x + x, x)

    x = x.astype("float32").ravel()
    result = lathe.run("saxpy.cu", args={"n": len(x), "a": 2, "x": x, "y": x}, block=64, overall="n", samples=3)
    assert (result.outputs["y"] == 3 * x).all()


def test_work_on_the_host_after_the_devices_is_timed():
    def on_host(x):
        values = x.cpu()
        time.sleep(0.005)
        return values + values

    comparison = lathe.compare({"gpu": lambda x: 2 * x, "host": on_host}, torch.randn(4096, device="cuda"), samples=5)
    assert comparison["host"].time.median_ns > 5e6


def test_jaxs_keys_and_wide_types(write):
    jax = pytest.importorskip("jax")
    x = jax.numpy.linspace(0, 1, 64)
    lathe.check(
        lambda key, x: x + jax.random.normal(key, x.shape),
        lambda key, x: jax.random.normal(key, x.shape) + x,
        (jax.random.key(0), x),
    )

    source = (
        "__global__ void k(const float *x, long long *y) { y[threadIdx.x] = (1LL << 40) + (long long)x[threadIdx.x]; }"
    )
    result = lathe.run(write("wide.cu", source), args={"x": x, "y": "out:64"}, grid=1, block=64, samples=1)
    assert result.outputs["y"].tolist() == [2**40] * 63 + [2**40 + 1]


def test_a_launch_on_a_lazily_negated_tensor():
    x, y = torch.tensor([3j], device="cuda").conj().imag, torch.zeros(1, device="cuda")
    lathe.kernel("saxpy.cu")[1, 1](1, 2.0, x, y)
    assert y.item() == -6


def test_an_extensions_function(write, xy):
    lathe.check(write("twice.cu", EXTENSION), lambda x: 2 * x, xy[0])


def test_an_extensions_kernel(write):
    flags = (
        "-k",
        "twice_kernel<c10::Half>",
        "-a",
        "n=1000,x=fill:n:2,y=out:n",
        "-b256",
        "-on",
        "-n1",
        "--expect",
        "y=fill:n:4",
    )
    subprocess.run([BIN / "lathe", "run", write("twice.cu", EXTENSION), *flags], check=True)
