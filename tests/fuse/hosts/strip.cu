// The device's side of a diffusion solver on a strip of rows, for hosts in other languages.
const int WIDTH = 32;

static double *field, *flux;
static int rows; // with one of halo at each end

__global__ void find_flux(double *flux, const double *field) {
    int p = blockIdx.x * WIDTH + threadIdx.x;
    flux[p] = field[p + WIDTH] - field[p];
}

__global__ void update(double *field, const double *flux, double dt) {
    int p = (blockIdx.x + 1) * WIDTH + threadIdx.x;
    field[p] += dt * (flux[p] - flux[p - WIDTH]);
}

extern "C" {

void strip_open(int count) {
    rows = count;
    cudaMalloc(&field, rows * WIDTH * sizeof(double));
    cudaMalloc(&flux, rows * WIDTH * sizeof(double));
    cudaMemset(flux, 0, rows * WIDTH * sizeof(double));
}

void strip_write(int row, int count, const double *values) {
    cudaMemcpy(field + row * WIDTH, values, count * WIDTH * sizeof(double), cudaMemcpyHostToDevice);
}

void strip_read(int row, int count, double *values) {
    cudaMemcpy(values, field + row * WIDTH, count * WIDTH * sizeof(double), cudaMemcpyDeviceToHost);
}

void strip_find_flux() {
    find_flux<<<rows - 1, WIDTH>>>(flux, field);
    cudaDeviceSynchronize();
}

void strip_update(double dt) {
    update<<<rows - 2, WIDTH>>>(field, flux, dt);
}
}
