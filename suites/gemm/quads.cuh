// Moving four floats with one 16-byte access, for rung 6 and above. Such an access must be aligned and lie wholly
// inside the matrix, so there is also a slow way, a float at a time, for edges and odd pitches.
#pragma once

#include "matrix.cuh"

template <typename T>
__device__ bool has_aligned_rows(Matrix<T> matrix) {
    return matrix.pitch % 4 == 0 && reinterpret_cast<size_t>(matrix.data) % 16 == 0;
}

// From an aligned place in shared memory to four registers.
__device__ inline void read_quad(float *to, const float *from) {
    float4 quad = *reinterpret_cast<const float4 *>(from);
    to[0] = quad.x, to[1] = quad.y, to[2] = quad.z, to[3] = quad.w;
}

__device__ inline void write_quad(Output to, int row, int column, const float *from) {
    if (has_aligned_rows(to) && to.has(row, column + 3)) {
        *reinterpret_cast<float4 *>(&to.at(row, column)) = make_float4(from[0], from[1], from[2], from[3]);
        return;
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        to.set(row, column + i, from[i]);
}

// One thread's share of a tile, in registers on its way from global to shared memory.
template <int ROWS, int COLUMNS, int THREADS>
struct TileShare {
    static constexpr int ACROSS = COLUMNS / 4, ROW_STEP = THREADS / ACROSS, COUNT = ROWS / ROW_STEP;
    static_assert(THREADS % ACROSS == 0 && ROWS % ROW_STEP == 0, "the threads must cover the tile in whole passes");

    float4 quads[COUNT];

    __device__ static int row(int i) { return threadIdx.x / ACROSS + i * ROW_STEP; }
    __device__ static int column() { return threadIdx.x % ACROSS * 4; }

    __device__ void fetch(Input from) {
        if (has_aligned_rows(from) && from.has(ROWS - 1, COLUMNS - 1)) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                quads[i] = *reinterpret_cast<const float4 *>(&from.at(row(i), column()));
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            quads[i] = make_float4(from.get(row(i), column()), from.get(row(i), column() + 1),
                                   from.get(row(i), column() + 2), from.get(row(i), column() + 3));
    }

    __device__ void store(float (&tile)[ROWS][COLUMNS]) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            *reinterpret_cast<float4 *>(&tile[row(i)][column()]) = quads[i];
    }

    template <int PITCH>
    __device__ void store_transposed(float (&tile)[COLUMNS][PITCH]) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            tile[column()][row(i)] = quads[i].x;
            tile[column() + 1][row(i)] = quads[i].y;
            tile[column() + 2][row(i)] = quads[i].z;
            tile[column() + 3][row(i)] = quads[i].w;
        }
    }
};

template <int ROWS, int COLUMNS>
__device__ void add_outer_product(float (&sums)[ROWS][COLUMNS], const float (&a)[ROWS], const float (&b)[COLUMNS]) {
#pragma unroll
    for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
            sums[i][j] += a[i] * b[j];
}
