/* diffusion.cu fused by hand, as a yardstick. A thread walks down ROWS points of a column with the rows of u in
 * registers, so that each step loads one new row and shares its Laplacians and its flux with the next.
 * Usage: diffusion_by_hand [NX NY NZ STEPS] */
#include <utility>

#include "harness.cuh"

#ifndef ROWS
#define ROWS 4
#endif

__device__ float limited(float flux, float slope) {
    return flux * slope > 0 ? 0 : flux;
}

__global__ void __launch_bounds__(256) diffuse(float *__restrict__ next, const float *__restrict__ u,
                                               const float *__restrict__ coefficient, int nx, int ny) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, top = 2 + (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    if (i < 2 || i >= nx - 2 || top >= ny - 2)
        return;
    const int column = i + nx * ny * blockIdx.z;
    float near[ROWS + 4][5], weight[ROWS]; /* the compiler drops the corners, which nothing uses */
#pragma unroll
    for (int row = 0; row < ROWS + 4; row++) {
        const int start = column + nx * min(top - 2 + row, ny - 1);
#pragma unroll
        for (int x = 0; x < 5; x++)
            near[row][x] = u[start + x - 2];
        if (row >= 2 && row < ROWS + 2)
            weight[row - 2] = coefficient[start];
    }
    auto lap = [&](int y, int x) {
        return 4 * near[y][x] - (near[y][x + 1] + near[y][x - 1] + near[y + 1][x] + near[y - 1][x]);
    };
    auto flux = [&](int y, int x, int dy, int dx) {
        return limited(lap(y + dy, x + dx) - lap(y, x), near[y + dy][x + dx] - near[y][x]);
    };
#pragma unroll
    for (int y = 2; y < ROWS + 2; y++) {
        const float value = near[y][2] - weight[y - 2] * (flux(y, 2, 0, 1) - flux(y, 1, 0, 1) + flux(y, 2, 1, 0) -
                                                          flux(y - 1, 2, 1, 0));
        if (top + y - 2 < ny - 2)
            next[column + nx * (top + y - 2)] = value;
    }
}

int main(int argc, char **argv) {
    int nx = 1024, ny = 1024, nz = 64, steps = 100;
    if (argc == 5)
        nx = atoi(argv[1]), ny = atoi(argv[2]), nz = atoi(argv[3]), steps = atoi(argv[4]);
    size_t count = (size_t)nx * ny * nz;
    float *u = new_field(count, 1, 0, 1), *next = new_field(count, 1, 0, 1),
          *coefficient = new_field(count, 2, 0.01f, 0.02f);
    dim3 block(64, 4), grid((nx + 63) / 64, (ny + 4 * ROWS - 1) / (4 * ROWS), nz);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        diffuse<<<grid, block>>>(next, u, coefficient, nx, ny);
        CHECK(cudaGetLastError());
        std::swap(u, next);
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest("u", u, count);
}
