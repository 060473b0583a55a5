"""What the kernels in this folder should give, in double precision."""

import numpy as np

Array = np.ndarray
Buffers = dict[str, Array]


def gelu(x: Array) -> Array:
    x = x.astype(float)
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def softplus(x: Array) -> Array:
    return np.logaddexp(0, x.astype(float))


def sgd(rate: float, momentum: float, g: Array, v: Array, w: Array) -> Buffers:
    v = momentum * v.astype(float) + g
    return {"v": v, "w": w - rate * (g + momentum * v)}


def adam(rate: float, g: Array, m: Array, v: Array, w: Array) -> Buffers:
    g, w = g.astype(float), w.astype(float)
    m, v = 0.9 * m.astype(float) + 0.1 * g, 0.999 * v.astype(float) + 0.001 * g * g
    return {"m": m, "v": v, "w": w - rate * (m / (np.sqrt(v) + 1e-8) + 0.01 * w)}


def particles(dt: float, force: Array, state: Array) -> Buffers:
    state = state.astype(float).reshape(-1, 6)
    state[:, 3:] += dt * force.astype(float).reshape(-1, 3)
    state[:, :3] += dt * state[:, 3:]
    energy = np.stack([9810 * (2 + state[:, 2]), 5e-4 * (state[:, 3:] ** 2).sum(axis=1)], axis=1)
    return {"state": state.ravel(), "energy": energy.ravel()}


def rotary(rows: int, pairs: int, x: Array) -> Array:
    angles = np.outer(np.arange(rows), 10000.0 ** (-np.arange(pairs) / pairs))
    return (x.astype(float).view(complex) * np.exp(1j * angles)).view(float)


def quantize(scale: float, x: Array) -> Array:
    return np.rint(x / np.float32(scale)).clip(-128, 127).astype(np.int32)


def leaky_relu_backward(x: Array, dy: Array) -> Array:
    return np.where(x > 0, 1, 0.01) * dy


def sum(x: Array) -> Array:
    return x.sum(dtype=float, keepdims=True)


def dot(x: Array, y: Array) -> Array:
    return (x.astype(float) * y).sum(keepdims=True)


def largest(x: Array) -> Array:
    return x.max(keepdims=True)


def argmax(x: Array) -> Array:
    return x.argmax(axis=1)


def softmax(x: Array) -> Array:
    powers = np.exp(x.astype(float) - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def layernorm(x: Array, gain: Array) -> Array:
    x = x.astype(float)
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain


def rmsnorm(rows: int, x: Array) -> Array:
    x = x.astype(float).reshape(rows, -1)
    return (x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6)).ravel()


def histogram(x: Array) -> Array:
    return np.bincount(x // 4, minlength=64)


def prefix_sums(x: Array) -> Array:
    return x.cumsum(axis=1, dtype=float)


def any_above(limit: float, x: Array) -> Array:
    return (abs(x) > np.float32(limit)).reshape(-1, 16).any(axis=1).astype(np.int32)


def logistic_loss(z: Array, label: Array) -> Array:
    return (np.logaddexp(0, z.astype(float)) - label * z).mean(keepdims=True)


def gemm(a: Array, b: Array) -> Array:
    return a.astype(float) @ b


def gemv(alpha: float, a: Array, x: Array, y: Array) -> Array:
    return y + alpha * (a.astype(float) @ x)


def heat(rate: float, t: Array) -> Array:
    wide = np.pad(t.astype(float), 1, "edge")
    return t + rate * (wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:] - 4 * wide[1:-1, 1:-1])


def max_pool(rows: int, columns: int, x: Array) -> Array:
    return x.reshape(rows // 2, 2, columns // 2, 2).max(axis=(1, 3))


def gravity(position: Array, mass: Array) -> Array:
    apart = position.astype(float)[None] - position[:, None]
    return (apart * (mass / ((apart**2).sum(axis=2) + 1e-4) ** 1.5)[..., None]).sum(axis=1)


def scatter_add(bins: int, index: Array, x: Array) -> Array:
    return np.bincount(index, x, bins)
