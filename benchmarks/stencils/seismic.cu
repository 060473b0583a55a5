/* The wave equation at eighth order in space, with a speed for each cell and three arrays that take turns. */
#include "stencil.cuh"

__constant__ real weights[5] = {-2.847222f, 1.6f, -0.2f, 0.02539683f, -0.001785714f};

__global__ void propagate(real *next, const real *now, const real *before, const real *speed, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * n + x;
    if (x < 4 || x >= n - 4 || y < 4 || y >= n - 4)
        return;

    real laplacian = 2 * weights[0] * now[c];
    for (int r = 1; r <= 4; r++)
        laplacian += weights[r] * (now[c - r] + now[c + r] + now[c - r * n] + now[c + r * n]);
    next[c] = 2 * now[c] - before[c] + speed[c] * laplacian;
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 256, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *before = new_field(n * n, 1, -1, 1), *now = new_field(n * n, 2, -1, 1), *next = new_field(n * n, 3, -1, 1);
    real *speed = new_field(n * n, 4, 0.1f, 0.2f);
    dim3 block(32, 8), grid((n + 31) / 32, (n + 7) / 8);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        propagate<<<grid, block>>>(next, now, before, speed, n);
        real *oldest = before;
        before = now;
        now = next;
        next = oldest;
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(now, n * n);
}
