"""Cases of several steps on a GPU: CUDA on its driver, and OpenCL on its own."""

from support import main
from test_steps import Aggregates, Steps

__all__ = ["Aggregates", "Steps"]

if __name__ == "__main__":
    main(needs_gpu=True)
