/* Fourth-order horizontal diffusion with a flux limiter, as weather models have it: four kernels a step.
 * Usage: diffusion [NX NY NZ STEPS] */
#include <utility>

#include "harness.cuh"

#define AT(i, j, k) ((i) + nx * ((j) + ny * (k)))
#define POINT int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z

__device__ float limited(float flux, float slope) {
    return flux * slope > 0 ? 0 : flux;
}

__global__ void laplacian(float *lap, const float *u, int nx, int ny) {
    POINT;
    if (i >= 1 && i < nx - 1 && j >= 1 && j < ny - 1)
        lap[AT(i, j, k)] =
            4 * u[AT(i, j, k)] - (u[AT(i + 1, j, k)] + u[AT(i - 1, j, k)] + u[AT(i, j + 1, k)] + u[AT(i, j - 1, k)]);
}

__global__ void flux_x(float *fx, const float *lap, const float *u, int nx, int ny) {
    POINT;
    if (i >= 1 && i < nx - 2 && j >= 2 && j < ny - 2)
        fx[AT(i, j, k)] = limited(lap[AT(i + 1, j, k)] - lap[AT(i, j, k)], u[AT(i + 1, j, k)] - u[AT(i, j, k)]);
}

__global__ void flux_y(float *fy, const float *lap, const float *u, int nx, int ny) {
    POINT;
    if (i >= 2 && i < nx - 2 && j >= 1 && j < ny - 2)
        fy[AT(i, j, k)] = limited(lap[AT(i, j + 1, k)] - lap[AT(i, j, k)], u[AT(i, j + 1, k)] - u[AT(i, j, k)]);
}

__global__ void update(float *next, const float *u, const float *fx, const float *fy, const float *coefficient, int nx,
                       int ny) {
    POINT;
    if (i >= 2 && i < nx - 2 && j >= 2 && j < ny - 2)
        next[AT(i, j, k)] = u[AT(i, j, k)] - coefficient[AT(i, j, k)] * (fx[AT(i, j, k)] - fx[AT(i - 1, j, k)] +
                                                                         fy[AT(i, j, k)] - fy[AT(i, j - 1, k)]);
}

int main(int argc, char **argv) {
    int nx = 1024, ny = 1024, nz = 64, steps = 100;
    if (argc == 5)
        nx = atoi(argv[1]), ny = atoi(argv[2]), nz = atoi(argv[3]), steps = atoi(argv[4]);
    size_t count = (size_t)nx * ny * nz;
    float *u = new_field(count, 1, 0, 1), *next = new_field(count, 1, 0, 1),
          *coefficient = new_field(count, 2, 0.01f, 0.02f);
    float *lap = new_field(count, 0, 0, 0), *fx = new_field(count, 0, 0, 0), *fy = new_field(count, 0, 0, 0);
    dim3 block(64, 4), grid((nx + 63) / 64, (ny + 3) / 4, nz);

    double start = seconds_when_idle();
    for (int step = 0; step < steps; step++) {
        laplacian<<<grid, block>>>(lap, u, nx, ny);
        flux_x<<<grid, block>>>(fx, lap, u, nx, ny);
        flux_y<<<grid, block>>>(fy, lap, u, nx, ny);
        update<<<grid, block>>>(next, u, fx, fy, coefficient, nx, ny);
        CHECK(cudaGetLastError());
        std::swap(u, next);
    }
    printf("time: %.6f s\n", seconds_when_idle() - start);
    print_digest("u", u, count);
}
