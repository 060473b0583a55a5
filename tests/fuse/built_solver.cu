// A small solver for the tests of `lathe fuse -- ./application`. Words on its command line change what its host does.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

const int WIDTH = 48, HEIGHT = 20, COUNT = WIDTH * HEIGHT;

struct Mesh {
    float *field, *flux;
    int width, height;
};

__constant__ float *weights;

__global__ void slope(const Mesh *mesh) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y, p = j * mesh->width + i;
    if (i < mesh->width - 1 && j < mesh->height)
        mesh->flux[p] = mesh->field[p + 1] - mesh->field[p];
}

__global__ void relax(float *field, const float *flux, float rate, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y, p = j * WIDTH + i;
    if (i > 0 && i < WIDTH - 1)
        field[p] = (field[p] + rate * dt * (flux[p] - flux[p - 1])) * weights[j] * FACTOR;
}

__global__ void count_positive(const float *field, int *count) {
    if (field[blockIdx.x * blockDim.x + threadIdx.x] > 40)
        count[0] = atomicAdd(count, 1);
}

// Its blocks race, and no kernel that gives each its neighbour's old value can agree with it.
__global__ void smear(float *field) {
    field[blockIdx.x + 1] = field[blockIdx.x] * 0.5f + 1;
}

static char **words;

static bool has(const char *word) {
    for (char **each = words; *each; each++)
        if (!strcmp(*each, word))
            return true;
    return false;
}

template <class T>
static T *on_device(const T *values, size_t count) {
    T *copy;
    if (has("managed"))
        cudaMallocManaged(&copy, count * sizeof(T));
    else
        cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice);
    return copy;
}

static void print_sum(const float *device) {
    std::vector<float> values(COUNT);
    cudaMemcpy(values.data(), device, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
    double sum = 0;
    for (int p = 0; p < COUNT; p++)
        sum += values[p] * (p % 13 + 1);
    printf("%a\n", sum);
}

int main(int, char **argv) {
    words = argv + 1;
    std::vector<float> values(COUNT), ones(HEIGHT, 1);
    for (int p = 0; p < COUNT; p++)
        values[p] = p * 37 % 101;

    int zero = 0, *count = on_device(&zero, 1);
    float *row_weights = on_device(ones.data(), HEIGHT), *other_flux = on_device(values.data(), COUNT);
    Mesh mesh = {on_device(values.data(), COUNT), on_device(values.data(), COUNT), WIDTH, HEIGHT};
    Mesh *device_mesh = on_device(&mesh, 1);
    cudaMemcpyToSymbol(weights, &row_weights, sizeof row_weights);

    dim3 grid(2, HEIGHT);
    for (int step = 0; step < (has("once") ? 1 : 12); step++) {
        if (has("atomics")) {
            count_positive<<<COUNT / 32, 32>>>(mesh.field, count);
            continue;
        }
        if (has("resize") && step == 6) {
            mesh.height -= 3;
            cudaMemcpy(device_mesh, &mesh, sizeof mesh, cudaMemcpyHostToDevice);
        }

        slope<<<grid, 32>>>(device_mesh);
        if (has("wait"))
            cudaDeviceSynchronize();
        if (has("time"))
            fprintf(stderr, "slope ended at %lld\n",
                    (long long)std::chrono::steady_clock::now().time_since_epoch().count());
        if (has("wait") && has("managed"))
            printf("%a\n", mesh.flux[77]);
        if (has("race"))
            smear<<<COUNT - 1, 1>>>(mesh.flux);
        if (has("peek") && step % 4 == 1)
            print_sum(mesh.flux);
        if (has("leave") && step == 7)
            break;
        relax<<<grid, 32>>>(mesh.field, has("other") ? other_flux : mesh.flux, has("rate") ? 0.2f : 0.25f,
                            1.0f / (step + 1));
        if (has("step_time"))
            fprintf(stderr, "step queued at %lld\n",
                    (long long)std::chrono::steady_clock::now().time_since_epoch().count());
    }

    print_sum(mesh.field);
    print_sum(mesh.flux);
    return has("fail") ? 7 : 0;
}
