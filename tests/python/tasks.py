"""Small tasks in each format, and a way to run `lathe task`."""

import json
import subprocess

from support import BIN

GPU_MODE = {
    "double/task.yml": """
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "utils.py", "source": "../utils.py"}
tests:
  - {"size": 100, "seed": 1}
benchmarks:
  - {"size": 5000, "seed": 2}
""",
    "utils.py": "TOLERANCE = 0.01\n",
    "double/reference.py": """
import numpy as np
from utils import TOLERANCE

def generate_input(size, seed):
    return np.random.default_rng(seed).random(size, np.float32), np.zeros(size, np.float32)

def ref_kernel(data):
    return 2 * data[0]

def check_implementation(data, output):
    return np.allclose(output, ref_kernel(data), rtol=TOLERANCE), "too far off"
""",
}

KERNELBENCH = """
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)
        self.norm = torch.nn.LayerNorm(width)

    def forward(self, x):
        return self.norm(self.linear(x))

def get_inputs():
    return [torch.rand(64, 32)]

def get_init_inputs():
    return [32]
"""

DEFINITION = {
    "name": "scale",
    "axes": {
        "rows": {"type": "var"},
        "half": {"type": "const", "value": 8},
        "width": {"type": "expr", "expression": "2 * half"},
    },
    "inputs": {"x": {"shape": ["rows", "width"], "dtype": "bfloat16"}, "factor": {"shape": None, "dtype": "float32"}},
    "outputs": {
        "y": {"shape": ["rows", "width"], "dtype": "bfloat16"},
        "sums": {"shape": ["rows"], "dtype": "float32"},
    },
    "reference": "def run(x, factor):\n    return {'sums': x.float().sum(1), 'y': x * factor}\n",
}
WORKLOAD = {
    "uuid": "1",
    "axes": {"rows": 50},
    "inputs": {"x": {"type": "random"}, "factor": {"type": "scalar", "value": 3}},
}


def model_new(forward, before=""):
    """A KernelBench candidate with the reference's layers."""
    source = KERNELBENCH.replace("class Model(", f"{before}\nclass ModelNew(").partition("def get_inputs")[0]
    return source.replace("return self.norm(self.linear(x))", forward)


def solution(source, passes_outputs=True):
    spec = {"languages": ["pytorch"], "entry_point": "main.py::run", "destination_passing_style": passes_outputs}
    return json.dumps({"definition": "scale", "spec": spec, "sources": [{"path": "main.py", "content": source}]})


def lathe_task(*arguments, code):
    done = subprocess.run([BIN / "lathe", "task", *arguments], capture_output=True, text=True, timeout=800)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def verdict(*arguments, code):
    return json.loads(lathe_task(*arguments, "--json", "-", code=code).stdout)
