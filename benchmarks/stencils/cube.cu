/* Diffusion in a cube with fixed walls, with seven points that each have a weight. */
#include "stencil.cuh"

__global__ void diffuse(real *to, const real *from, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z;
    if (x < 1 || x >= n - 1 || y < 1 || y >= n - 1 || z < 1 || z >= n - 1)
        return;

    int cell = (z * n + y) * n + x;
    to[cell] = 0.25f * from[cell] + 0.11f * from[cell - n * n] + 0.14f * from[cell + n * n] + 0.12f * from[cell - n] +
               0.13f * from[cell + n] + 0.115f * from[cell - 1] + 0.135f * from[cell + 1];
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 64, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *from = new_field(n * n * n, 1, 0, 1), *to = new_field(n * n * n, 2, 0, 1);
    dim3 block(64, 4), grid((n + 63) / 64, (n + 3) / 4, n);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        diffuse<<<grid, block>>>(to, from, n);
        real *written = to;
        to = from;
        from = written;
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(from, n * n * n);
}
