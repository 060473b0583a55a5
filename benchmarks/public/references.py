"""What the public kernels that come with no CPU function should give. Each function returns its buffers by name."""

import numpy as np

Array = np.ndarray
Buffers = dict[str, Array]


def vector_add(A: Array, B: Array) -> Buffers:
    return {"C": A + B}


def matrix_product(A: Array, B: Array) -> Buffers:
    return {"C": A.astype(float) @ B}


def scalar_products(d_A: Array, d_B: Array, vectorN: int) -> Buffers:
    return {"d_C": (d_A.astype(float) * d_B).reshape(vectorN, -1).sum(axis=1)}


def block_sums(g_idata: Array) -> Buffers:
    return {"g_odata": g_idata.reshape(-1, 512).sum(axis=1)}


def convolve_rows(d_Src: Array, c_Kernel: Array) -> Buffers:
    return {"d_Dst": np.array([np.convolve(row.astype(float), c_Kernel, "same") for row in d_Src])}


def exclusive_scan(d_Src: Array, size: int) -> Buffers:
    rows = d_Src.reshape(-1, size)
    return {"d_Dst": (rows.cumsum(axis=1) - rows).ravel()}


def sort_pairs(d_SrcKey: Array, d_SrcVal: Array, arrayLength: int) -> Buffers:
    keys, values = d_SrcKey.reshape(-1, arrayLength), d_SrcVal.reshape(-1, arrayLength)
    return {"d_DstKey": np.sort(keys).ravel(), "d_DstVal": np.take_along_axis(values, keys.argsort(), 1).ravel()}


def wmma_gemm(a: Array, b: Array, c: Array, alpha: float, beta: float) -> Buffers:
    return {"d": alpha * (a.astype(float) @ b.astype(float).T) + beta * c}


def transpose(idata: Array) -> Buffers:
    return {"odata": idata.T}


def distances(d_locations: Array, lat: float, lng: float) -> Buffers:
    return {"d_distances": np.hypot(d_locations[:, 0] - lat, d_locations[:, 1] - lng)}


def nearest_cluster(feature: Array, clusters: Array) -> Buffers:
    return {"membership": ((feature.astype(float)[None] - clusters[:, :, None]) ** 2).sum(axis=1).argmin(axis=0)}


def swap_features(feature: Array) -> Buffers:
    return {"feature_swap": feature.T}


def multipliers(m_dev: Array, a_dev: Array, t: int) -> Buffers:
    result = m_dev.copy()
    result[t + 1:, t] = a_dev[t + 1:, t] / a_dev[t, t]
    return {"m_dev": result}


def eliminate(m_dev: Array, a_dev: Array, b_dev: Array, t: int) -> Buffers:
    a, b = a_dev.astype(float), b_dev.astype(float)
    a[t + 1:, t:] -= np.outer(m_dev[t + 1:, t], a[t, t:])
    b[t + 1:] -= m_dev[t + 1:, t] * b[t]
    return {"a_dev": a, "b_dev": b}


def advance_frontier(g_updating_graph_mask: Array, g_graph_visited: Array) -> Buffers:
    reached = g_updating_graph_mask
    return {"g_graph_mask": reached, "g_graph_visited": g_graph_visited | reached, "g_over": reached.max(keepdims=True),
            "g_updating_graph_mask": np.zeros_like(reached)}


def hotspot(temp_src: Array, power: Array, iteration: int, Cap: float, Rx: float, Ry: float, Rz: float,
            step: float) -> Buffers:
    now = temp_src.astype(float)
    for _ in range(iteration):
        wide = np.pad(now, 1, "edge")
        now = now + step / Cap * (power + (wide[2:, 1:-1] + wide[:-2, 1:-1] - 2 * now) / Ry
                                  + (wide[1:-1, 2:] + wide[1:-1, :-2] - 2 * now) / Rx + (80 - now) / Rz)
    return {"temp_dst": now}


def hotspot_3d(p: Array, tIn: Array, sdc: float, ce: float, cw: float, cn: float, cs: float, ct: float, cb: float,
               cc: float) -> Buffers:
    wide = np.pad(tIn.astype(float), 1, "edge")
    sides = [(cb, ct), (cn, cs), (cw, ce)]
    around = sum(before * np.roll(wide, 1, axis) + after * np.roll(wide, -1, axis)
                 for axis, (before, after) in enumerate(sides))
    return {"tOut": (cc * wide + around)[1:-1, 1:-1, 1:-1] + sdc * p + ct * 80}


def pathfinder(gpuWall: Array, gpuSrc: Array) -> Buffers:
    costs = gpuSrc
    for row in gpuWall:
        wide = np.pad(costs, 1, "edge")
        costs = row + np.minimum.reduce([wide[:-2], costs, wide[2:]])
    return {"gpuResults": costs}


def trailing_update(m: Array) -> Buffers:
    result = m.astype(float)
    result[16:, 16:] -= result[16:, :16] @ result[:16, 16:]
    return {"m": result}
