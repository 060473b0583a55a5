/* Sound on a staggered grid: velocities between the cells, fourth order in space, a stiffness for each cell, and a
 * source whose strength the host works out for each step. */
#include <cmath>

#include "stencil.cuh"

__global__ void accelerate(real *vx, real *vy, const real *p, int n, real rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * n + x;
    if (x < 2 || x >= n - 2 || y < 2 || y >= n - 2)
        return;

    vx[c] -= rate * (1.125f * (p[c + 1] - p[c]) - 0.0416667f * (p[c + 2] - p[c - 1]));
    vy[c] -= rate * (1.125f * (p[c + n] - p[c]) - 0.0416667f * (p[c + 2 * n] - p[c - n]));
}

__global__ void compress(real *p, const real *vx, const real *vy, const real *stiffness, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * n + x;
    if (x < 2 || x >= n - 2 || y < 2 || y >= n - 2)
        return;

    real across = 1.125f * (vx[c] - vx[c - 1]) - 0.0416667f * (vx[c + 1] - vx[c - 2]);
    real down = 1.125f * (vy[c] - vy[c - n]) - 0.0416667f * (vy[c + n] - vy[c - 2 * n]);
    p[c] -= stiffness[c] * (across + down);
}

__global__ void excite(real *p, int x, int y, int n, real strength) {
    p[y * n + x] += strength;
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 128, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *p = new_field(n * n, 1, -1, 1), *stiffness = new_field(n * n, 2, 0.2f, 0.4f);
    real *vx = new_field(n * n, 3, -1, 1), *vy = new_field(n * n, 4, -1, 1);
    dim3 block(32, 8), grid((n + 31) / 32, (n + 7) / 8);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        accelerate<<<grid, block>>>(vx, vy, p, n, 0.3f);
        compress<<<grid, block>>>(p, vx, vy, stiffness, n);
        excite<<<1, 1>>>(p, n / 2, n / 3, n, sin(0.1 * step));
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(p, n * n);
    print_digest(vx, n * n);
}
