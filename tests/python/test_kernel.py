"""lathe.kernel, on NumPy's arrays."""

import lathe
import numpy as np
import pytest


@pytest.mark.parametrize("source", ["saxpy.cu", "saxpy.cl"])
def test_a_launch_writes_in_place(source):
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    saxpy = lathe.kernel(source)
    saxpy[2, 64](100, 0.5, x, y)
    saxpy[0, 64](100, 0.5, x, y)
    np.testing.assert_array_equal(y, x / 2 + 1)


def test_overlapping_and_strided_arrays(write):
    source = """template <typename T> __global__ void gather(const T *from, int step, T *to) {
        to[threadIdx.x] = from[threadIdx.x * step] + SHIFT; }"""
    gather = lathe.kernel(write("gather.cu", source), "gather<int>", defines={"SHIFT": 100})
    whole = np.arange(8, dtype=np.int32)
    gather[1, 2](lathe.strided(whole[::3]), 3, whole[4:6])
    assert whole.tolist() == [0, 1, 2, 3, 100, 103, 6, 7]


def test_structs_enums_and_shared_memory(write):
    source = """enum Way { UP, DOWN }; struct Line { double slope; short shift; };
        __global__ void k(Line line, Way way, float *y) {
            extern __shared__ float turned[];
            turned[blockDim.x - 1 - threadIdx.x] = line.slope * threadIdx.x + line.shift;
            __syncthreads();
            y[threadIdx.x] = way == DOWN ? turned[threadIdx.x] : 0; }"""
    y = np.zeros(3, np.float32)
    lathe.kernel(write("k.cu", source))[1, 3, 12]({"slope": 2, "shift": -1}, "DOWN", y)
    assert y.tolist() == [3, 1, -1]


def test_bad_arguments_are_named():
    saxpy, x = lathe.kernel("saxpy.cl"), np.ones(8, np.float32)
    frozen = np.frombuffer(bytes(32), np.float32)
    for arguments, words in (
        ((8, 1, x), "takes 4 arguments"),
        ((8, 1, x.astype(np.float64), x), "x: the array holds float64"),
        ((4, 1, x, x[::2]), "y: the array is not contiguous"),
        ((8, 1, x, frozen), "y: the array is read-only"),
        ((8, 1, [1], x), "x: .* takes an array"),
        ((2**31, 1, x, x), "n: "),
        ((0.5, 1, x, x), "n: "),
        ((8, x, x, x), "a: expected a number"),
    ):
        with pytest.raises(lathe.BadInput, match=words):
            saxpy[1, 8](*arguments)

    with pytest.raises(lathe.BadInput, match="block: "):
        saxpy[1, 0]
    with pytest.raises(lathe.LaunchFailed):
        saxpy[1, 1 << 20](8, 1, x, x)


@pytest.mark.parametrize("y", [np.zeros(4, ">f4"), np.zeros(4, "f4,u1")["f0"]], ids=["big-endian", "packed member"])
def test_an_output_that_would_be_written_in_a_copy_is_refused(y):
    with pytest.raises(lathe.BadInput, match="y: a kernel cannot use this array in place"):
        lathe.kernel("saxpy.cl")[1, 4](4, 2.0, np.ones(4, ">f4"), y)


def test_a_grid_of_two_axes_is_not_taken_for_a_grid_and_a_block(write):
    source = write("mark.cl", "kernel void mark(global int *y) { y[get_global_id(1) * 8 + get_global_id(0)] = 1; }")
    mark, y = lathe.kernel(source, block=4), np.zeros(24, np.int32)
    with pytest.raises(lathe.BadInput, match="may be one grid"):
        mark[(2, 3)]

    mark[2, [3]](y)
    mark[2, 4](y)
    assert y.sum() == 8
    mark[[2, 3]](y)
    assert y.all()


class Exporter:
    """Speaks DLPack only, with these keywords in place of the consumer's."""

    def __init__(self, array, **keywords):
        self.__dlpack__ = lambda **asked: array.__dlpack__(**{**asked, **keywords})


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy has no DLPack 1")
def test_the_flags_of_dlpack():
    saxpy, frozen, y = lathe.kernel("saxpy.cl"), np.ones(4, np.float32), np.ones(4, np.float32)
    frozen.flags.writeable = False
    saxpy[1, 4](4, 2.0, Exporter(frozen), Exporter(y))
    saxpy[1, 4](4, 2.0, Exporter(frozen, copy=True), Exporter(y, max_version=None))
    assert y.tolist() == [5] * 4

    for output, words in ((Exporter(frozen), "read-only"), (Exporter(y, copy=True), "exported as a copy")):
        with pytest.raises(lathe.BadInput, match=f"y: .*{words}"):
            saxpy[1, 4](4, 2.0, frozen, output)
