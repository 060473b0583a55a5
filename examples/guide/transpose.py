import numpy as np


def reference(source: np.ndarray) -> np.ndarray:
    return source.T
