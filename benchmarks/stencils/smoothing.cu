/* A box of nine points, whose indexes are clamped at the edges. */
#include "stencil.cuh"

__global__ void smooth(real *to, const real *from, int n, real side, real corner) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n)
        return;

    int left = max(x - 1, 0), right = min(x + 1, n - 1), up = max(y - 1, 0) * n, down = min(y + 1, n - 1) * n;
    real sides = from[y * n + left] + from[y * n + right] + from[up + x] + from[down + x];
    real corners = from[up + left] + from[up + right] + from[down + left] + from[down + right];
    to[y * n + x] = (1 - 4 * side - 4 * corner) * from[y * n + x] + side * sides + corner * corners;
}

int main(int argc, char **argv) {
    int n = argc > 2 ? atoi(argv[1]) : 256, steps = argc > 2 ? atoi(argv[2]) : 100;
    real *from = new_field(n * n, 1, 0, 1), *to = new_field(n * n, 2, 0, 1);
    dim3 block(32, 8), grid((n + 31) / 32, (n + 7) / 8);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        smooth<<<grid, block>>>(to, from, n, 0.02f, 0.005f);
        real *written = to;
        to = from;
        from = written;
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest(from, n * n);
}
