"""PyTorch's tensors and the tasks that need it: on a GPU if there is one, and else on the host."""

import json

import lathe
import pytest
from tasks import DEFINITION, KERNELBENCH, WORKLOAD, model_new, solution, verdict

torch = pytest.importorskip("torch")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape))).to(DEVICE, dtype)


def test_run_gives_tensors_to_the_reference_and_back():
    x, y = randn(50, 20).T, randn(1000)

    def reference(a, x, y):
        assert (x.device, x.shape) == (y.device, (20, 50))
        return a * x.flatten() + y

    result = lathe.run(
        "saxpy.cu", args={"n": 1000, "a": 2, "x": x, "y": y}, block=64, overall="n", reference=reference, samples=3
    )
    assert result.ok
    torch.testing.assert_close(result.outputs["y"], reference(2, x, y))


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "complex64"])
def test_narrow_and_complex_types(name):
    x = randn(30, 40).T.to(getattr(torch, name))
    wide = torch.promote_types(torch.float32, x.dtype) if x.is_complex() else torch.float32
    lathe.check(lambda x: (x.to(wide) + x.to(wide)).to(x.dtype), lambda x: 2 * x.to(wide), x)
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x: (-2 * x.to(wide)).to(x.dtype), lambda x: 2 * x.to(wide), x)


@pytest.mark.filterwarnings("ignore")
def test_tensors_that_are_more_than_their_memory_are_refused():
    def quantize(scale):
        return lambda x: torch.quantize_per_tensor(x * scale, scale, 0, torch.qint8)

    with pytest.raises(lathe.BadInput, match="quantized"):
        lathe.check(quantize(0.5), quantize(0.25), 9 * randn(64).cpu())
    with pytest.raises(lathe.BadInput, match="nested"):
        lathe.check(abs, abs, torch.nested.nested_tensor([randn(2), randn(3)]))


def test_modules_and_gradients():
    layer = torch.nn.Linear(16, 8).to(DEVICE)
    lathe.check(lambda x: x @ layer.weight.T + layer.bias, layer, randn(4, 16))
    lathe.check(lambda x: 2 * x, lambda x: torch.autograd.grad((x * x).sum(), x)[0], randn(9).requires_grad_())


def backward(scale):
    def step(x):
        loss = x.sin().sum()
        (scale * loss).backward()
        return loss

    return step


def test_gradients_that_are_left_in_an_input():
    x = randn(9, 20).requires_grad_()
    assert set(lathe.check(backward(1), backward(1), x).accuracy) == {"output", "x_grad"}
    for wrong in (backward(2), lambda x: x.sin().sum()):
        with pytest.raises(lathe.CheckFailed, match="x_grad"):
            lathe.check(wrong, backward(1), x)

    lathe.check(torch.cos, lambda x: (backward(1)(x), x.grad.clone())[1], x)
    assert lathe.compare({"a": lambda x: x.sum().backward(), "b": lambda x: x.T.sum().backward()}, x, samples=3).ok
    assert x.grad is None


def test_a_tensor_that_is_given_other_memory():
    def step(rate):
        def update(p, g):
            p.data = p.data - rate * g
            return g.sum()

        return update

    inputs = (randn(9, 20), randn(1, 9, 20)[0])
    lathe.check(lambda p, g: (p.sub_(g, alpha=0.5), g.sum())[1], step(0.5), inputs)
    assert lathe.compare({"a": step(0.5), "b": step(0.5)}, inputs, samples=3).ok
    with pytest.raises(lathe.CheckFailed, match="'p'"):
        lathe.check(step(0.25), step(0.5), inputs)
    with pytest.raises(lathe.CheckFailed, match="input-changed"):
        lathe.check(step(0.25), lambda p, g: g.sum(), inputs)


def test_inference_mode():
    with torch.inference_mode():
        lathe.check(lambda x: x.add_(x), lambda x: x.mul_(2), randn(9, 20))


def test_thresholds_of_pytorchs_functions():
    def relu6_gradient(x):
        return torch.autograd.grad(torch.nn.functional.relu6(x).sum(), x)[0]

    x = (4 * randn(40, 30)).requires_grad_()
    lathe.check(lambda x: x * (x.abs() > 0.5), torch.nn.Hardshrink(), x)
    lathe.check(lambda x: ((x > 0) & (x < 6)).float(), relu6_gradient, x)
    with pytest.raises(lathe.CheckFailed, match="thresholds"):
        lathe.check(lambda x: x * (x.abs() >= 0.5), torch.nn.Hardshrink(), x)
    with pytest.raises(lathe.CheckFailed, match="thresholds"):
        lathe.check(lambda x: ((x > 0) & (x <= 6)).float(), relu6_gradient, x)


def test_a_lazy_tensor_is_not_asked_for_its_values():
    class Lazy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            raise AssertionError("it would compute now")

    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        lathe.check(lambda x: torch.zeros_like(x).as_subclass(Lazy), torch.relu, randn(100))


def test_an_empty_output_does_not_inherit_the_references_answer():
    with pytest.raises(lathe.CheckFailed, match="unwritten|mismatch"):
        lathe.check(torch.empty_like, torch.relu, randn(4096))


def test_kernelbench(write):
    write("level1/7_Norm.py", KERNELBENCH)
    write("level1/8_Other.py", KERNELBENCH)
    forwards = [
        "return self.norm(torch.addmm(self.linear.bias, x, self.linear.weight.T))",
        "return torch.nn.functional.layer_norm(self.linear(x), (32,))",  # right only while the weight is 1
    ]
    for sample, forward in enumerate(forwards):
        write(f"runs/level_1_problem_7_sample_{sample}_kernel.py", model_new(forward))

    right, unweighted = verdict("level1", "runs", code=1)["results"]
    assert (right["task"], right["status"], right["speedup"] > 0) == ("7_Norm", "ok", True)
    assert (unweighted["verdict"]["passed"], unweighted["task_verdict"]["passed"]) == (False, True)


def test_definitions(write):
    write("set/definitions/scale.json", json.dumps(DEFINITION))
    write("set/workloads/scale.jsonl", json.dumps({"definition": "scale", "workload": WORKLOAD}))
    write(
        "fills.json", solution("def run(x, factor, y, sums):\n    y[:] = factor * x\n    sums[:] = x.double().sum(1)")
    )
    assert verdict("set/definitions/scale.json", "fills.json", code=0)["format"] == "flashinfer-bench"

    write("sol/definition.json", json.dumps(DEFINITION))
    write("sol/workload.jsonl", json.dumps(WORKLOAD))
    source = "def run(x, factor):\n    y = factor * x\n    y[-1, -1] = 9\n    return y, x.float().sum(1)"
    result = verdict("sol", write("nearly.json", solution(source, passes_outputs=False)), code=1)
    assert (result["format"], result["verdict"]["passed"], result["task_verdict"]["passed"]) == (
        "sol-execbench",
        False,
        True,
    )
