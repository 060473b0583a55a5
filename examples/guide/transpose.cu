// Three versions of a transpose, for the guide. `source` has `rows` by `columns` elements.

__global__ void first_try(int rows, int columns, const float *source, float *out) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    out[column * rows + row] = source[row * columns + column];
}

__global__ void guarded(int rows, int columns, const float *source, float *out) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns)
        out[column * rows + row] = source[row * columns + column];
}

// Reads and writes along rows, and turns each tile in shared memory.
__global__ void tiled(int rows, int columns, const float *source, float *out) {
    __shared__ float tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x, y = threadIdx.y;
    if (top + y < rows && left + x < columns)
        tile[y][x] = source[(top + y) * columns + left + x];
#ifndef FORGET_BARRIER
    __syncthreads();
#endif
    if (left + y < columns && top + x < rows)
        out[(left + y) * rows + top + x] = tile[x][y];
}
