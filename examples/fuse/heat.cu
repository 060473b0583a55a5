/* The heat equation on a torus: one kernel and a pointer swap, so that only fusing two steps can help.
 * Usage: heat [N STEPS] */
#include "harness.cuh"

__global__ void conduct(float *to, const float *from, int n, float rate) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= n * n)
        return;
    int x = cell % n, y = cell / n;
    int left = x > 0 ? x - 1 : n - 1, right = x < n - 1 ? x + 1 : 0, up = y > 0 ? y - 1 : n - 1,
        down = y < n - 1 ? y + 1 : 0;
    to[cell] = from[cell] + rate * (from[y * n + left] + from[y * n + right] + from[up * n + x] + from[down * n + x] -
                                    4 * from[cell]);
}

int main(int argc, char **argv) {
    int n = 8192, steps = 200;
    if (argc == 3)
        n = atoi(argv[1]), steps = atoi(argv[2]);
    float *fields[2] = {new_field((size_t)n * n, 1, 0, 1), new_field((size_t)n * n, 2, 0, 1)};

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++)
        conduct<<<(n * n + 255) / 256, 256>>>(fields[(step + 1) % 2], fields[step % 2], n, 0.2f);
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest("temperature", fields[steps % 2], (size_t)n * n);
}
