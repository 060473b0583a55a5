/* Shallow water on a staggered grid, in a channel. Ghost cells make it periodic along x, and closed along y. */
#include "stencil.cuh"

__global__ void move_water(real *next, const real *h, const real *u, const real *v, int n, real rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y * blockDim.y + threadIdx.y + 1, c = y * n + x;
    if (x >= n - 1 || y >= n - 1)
        return;

    real east = u[c] * (u[c] > 0 ? h[c] : h[c + 1]), west = u[c - 1] * (u[c - 1] > 0 ? h[c - 1] : h[c]);
    real south = v[c] * (v[c] > 0 ? h[c] : h[c + n]), north = v[c - n] * (v[c - n] > 0 ? h[c - n] : h[c]);
    next[c] = h[c] - rate * (east - west + south - north);
}

__global__ void join_ends(real *field, int n) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y < n) {
        field[y * n] = field[y * n + n - 2];
        field[y * n + n - 1] = field[y * n + 1];
    }
}

__global__ void accelerate(real *u, real *v, const real *h, int n, real pull) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * n + x;
    if (x >= n - 1 || y >= n - 1)
        return;

    u[c] -= pull * (h[c + 1] - h[c]);
    v[c] = y == 0 || y == n - 2 ? 0 : v[c] - pull * (h[c + n] - h[c]);
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 258, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *h = new_field(n * n, 1, 1, 1.1f), *next = new_field(n * n, 2, 1, 1.1f);
    real *u = new_field(n * n, 3, -0.01f, 0.01f), *v = new_field(n * n, 4, -0.01f, 0.01f);
    dim3 block(32, 8), grid((n + 31) / 32, (n + 7) / 8);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        move_water<<<grid, block>>>(next, h, u, v, n, 0.1f);
        join_ends<<<(n + 127) / 128, 128>>>(next, n);
        accelerate<<<grid, block>>>(u, v, next, n, 0.5f);
        real *written = next;
        next = h;
        h = written;
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(h, n * n);
    print_digest(u, n * n);
}
