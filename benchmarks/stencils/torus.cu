/* The heat equation on a torus, with five points. */
#include "stencil.cuh"

__global__ void conduct(real *to, const real *from, int n, real rate) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= n * n)
        return;

    int x = cell % n, y = cell / n;
    int left = x > 0 ? x - 1 : n - 1, right = x < n - 1 ? x + 1 : 0;
    int up = y > 0 ? y - 1 : n - 1, down = y < n - 1 ? y + 1 : 0;
    real around = from[y * n + left] + from[y * n + right] + from[up * n + x] + from[down * n + x];
    to[cell] = from[cell] + rate * (around - 4 * from[cell]);
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 512, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *fields[2] = {new_field(n * n, 1, 0, 1), new_field(n * n, 2, 0, 1)};

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++)
        conduct<<<(n * n + 255) / 256, 256>>>(fields[(step + 1) % 2], fields[step % 2], n, 0.2f);
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(fields[steps % 2], n * n);
}
