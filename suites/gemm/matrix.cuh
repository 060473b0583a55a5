// What every rung shares: a view of a row-major matrix that knows its edges, so that a rung is right at any size and
// can keep to its own idea.
#pragma once

template <typename T>
struct Matrix {
    T *data;
    int rows, columns;
    int pitch; // elements from one row to the next

    __device__ T &at(int row, int column) const { return data[size_t(row) * pitch + column]; }
    __device__ bool has(int row, int column) const { return row < rows && column < columns; }
    // All that lies below and to the right of an element.
    __device__ Matrix from(int row, int column) const {
        return {&at(row, column), rows - row, columns - column, pitch};
    }

    // Past an edge, reads give 0, which adds nothing to a product, and writes are dropped.
    __device__ float get(int row, int column) const { return has(row, column) ? at(row, column) : 0.0f; }
    __device__ void set(int row, int column, float value) const {
        if (has(row, column))
            at(row, column) = value;
    }
};

using Input = Matrix<const float>;
using Output = Matrix<float>;

// One block's share of C = A·B: the three matrices from the corner of its tile onwards.
struct Product {
    Input a, b;
    Output c;

    __device__ bool is_finished() const { return a.columns <= 0; }
    __device__ void advance(int depth) {
        a = a.from(0, depth);
        b = b.from(depth, 0);
    }
};

// Blocks are numbered along the rows of tiles. The grid has one axis, as the other two stop at 65535.
template <int ROWS, int COLUMNS>
__device__ Product block_product(int M, int N, int K, const float *A, const float *B, float *C) {
    unsigned tiles_across = (unsigned(N) + COLUMNS - 1) / COLUMNS;
    int row = blockIdx.x / tiles_across * ROWS, column = blockIdx.x % tiles_across * COLUMNS;
    return {Input{A, M, K, K}.from(row, 0), Input{B, K, N, N}.from(0, column), Output{C, M, N, N}.from(row, column)};
}
