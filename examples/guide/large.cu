// A transpose of n by n floats, where n is a multiple of 32, after each piece of advice from `lathe explain`.

__global__ void direct(int n, const float *source, float *out) {
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 32 + threadIdx.y;
    out[column * n + row] = source[row * n + column];
}

// Turns each tile in shared memory, so that a warp reads and writes along rows.
template <int ROW_LENGTH>
__global__ void tiled(int n, const float *source, float *out) {
    __shared__ float tile[32][ROW_LENGTH];
    int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = source[(top + y) * n + left + x];
    __syncthreads();
    out[(left + y) * n + top + x] = tile[x][y];
}

// Each thread moves four elements at once, so a block of 8 by 32 threads turns a tile.
__global__ void wide(int n, const float *source, float *out) {
    __shared__ float tile[32][33];
    int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x * 4, y = threadIdx.y;
    float4 four = *reinterpret_cast<const float4 *>(&source[(top + y) * n + left + x]);
    tile[y][x] = four.x, tile[y][x + 1] = four.y, tile[y][x + 2] = four.z, tile[y][x + 3] = four.w;
    __syncthreads();
    four = make_float4(tile[x][y], tile[x + 1][y], tile[x + 2][y], tile[x + 3][y]);
    *reinterpret_cast<float4 *>(&out[(left + y) * n + top + x]) = four;
}
