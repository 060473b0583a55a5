/* Time loops that must all get passes. The arguments are the width, the height and the number of steps. */
#include <utility>

#include "common.cuh"

#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define PLANE(w, h) dim3(((w) + 15) / 16, ((h) + 3) / 4), dim3(16, 4)

struct Plate {
    float *now, *next;
    int w, h;
    float rate;
};

__global__ void conduct(Plate plate) {
    const int x = X, y = Y, c = y * plate.w + x;
    if (x > 0 && x < plate.w - 1 && y > 0 && y < plate.h - 1)
        plate.next[c] = plate.now[c] + plate.rate * (plate.now[c - 1] + plate.now[c + plate.w] - 2 * plate.now[c]);
}

/* The rate changes between runs of the inner loop. */
static void pointers_in_a_structure(int w, int h, int steps) {
    Plate plate = {new_field(w * h, 1, 0, 1), new_field(w * h, 2, 0, 1), w, h, 0.1f};
    for (int frame = 0; frame < 2; frame++) {
        for (int step = 0; step < steps; step++) {
            conduct<<<PLANE(w, h)>>>(plate);
            CHECK(cudaGetLastError());
            std::swap(plate.now, plate.next);
        }
        print_digest("plate", plate.now, w * h);
        plate.rate *= 2;
    }
}

__global__ void relax_colour(float *u, int w, int h, int colour) {
    const int x = X, y = Y, c = y * w + x;
    if (x > 0 && x < w - 1 && y > 0 && y < h - 1 && (x + y) % 2 == colour)
        u[c] = 0.25f * (u[c - 1] + u[c + 1] + u[c - w] + u[c + w]);
}

static void red_and_black_in_place(int w, int h, int steps) {
    float *u = new_field(w * h, 3, 0, 1);
    int step = 0;
    while (step < steps) {
        relax_colour<<<PLANE(w, h)>>>(u, w, h, 0);
        relax_colour<<<PLANE(w, h)>>>(u, w, h, 1);
        step++;
    }
    print_digest("colours", u, w * h);
}

/* The faces along x are one more than the cells. */
__global__ void push(float *flow, const float *level, int w, int h) {
    const int x = X, y = Y;
    if (x > 0 && x < w && y < h)
        flow[y * (w + 1) + x] += 0.3f * (level[y * w + x - 1] - level[y * w + x]);
}

__global__ void gather(float *level, const float *flow, const float *tide, int w, int h, int step) {
    const int x = X, y = Y;
    if (x >= w || y >= h)
        return;

    if (y == 0)
        level[x] = tide[step];
    else
        level[y * w + x] += 0.3f * (flow[y * (w + 1) + x] - flow[(y - 1) * (w + 1) + x + 1]);
}

static void rows_of_different_lengths(int w, int h, int steps) {
    float *level = new_field(w * h, 4, 0, 1), *flow = new_field((w + 1) * h, 5, 0, 1),
          *tide = new_field(steps, 6, 0, 1);
    for (int step = 0; step < steps; step++) {
        push<<<PLANE(w, h)>>>(flow, level, w, h);
        gather<<<PLANE(w, h)>>>(level, flow, tide, w, h, step);
    }
    print_digest("level", level, w * h);
    print_digest("flow", flow, (w + 1) * h);
}

__device__ float &at(float *field, size_t pitch, int x, int y) {
    return ((float *)((char *)field + y * pitch))[x];
}

__global__ void drift(float *to, float *from, size_t pitch, int w, int h) {
    const int x = X, y = Y;
    if (x < w - 1 && y < h - 1)
        ((float *)((char *)to + y * pitch))[x] = 0.5f * (at(from, pitch, x + 1, y) + at(from, pitch, x, y + 1));
}

static void pitched(int w, int h, int steps) {
    float *a, *b;
    size_t pitch;
    cudaMallocPitch(&a, &pitch, w * sizeof *a, h);
    cudaMallocPitch(&b, &pitch, w * sizeof *b, h);
    cudaMemcpy(a, new_field(pitch / 4 * h, 7, 0, 1), pitch * h, cudaMemcpyDeviceToDevice);
    cudaMemcpy(b, new_field(pitch / 4 * h, 8, 0, 1), pitch * h, cudaMemcpyDeviceToDevice);
    for (int step = 0; step < steps; step++) {
        drift<<<PLANE(w, h)>>>(b, a, pitch, w, h);
        std::swap(a, b);
    }
    print_digest("pitched", a, pitch / 4 * h);
}

__global__ void live(unsigned char *next, const unsigned char *cells, int w, int h) {
    const int x = X, y = Y;
    if (x >= w || y >= h)
        return;

    int around = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            around += cells[(y + dy + h) % h * w + (x + dx + w) % w] & 1;
    next[y * w + x] = around == 3 || (around == 4 && cells[y * w + x] & 1);
}

static void life(int w, int h, int steps) {
    unsigned char *a, *b;
    cudaMalloc(&a, w * h);
    cudaMalloc(&b, w * h);
    cudaMemcpy(a, new_field(w * h, 9, 0, 1), w * h, cudaMemcpyDeviceToDevice);
    for (int step = 0; step < steps; step++)
        live<<<PLANE(w, h)>>>(step % 2 ? a : b, step % 2 ? b : a, w, h);
    print_digest("life", (float *)a, w * h / 4);
}

template <class Real>
__global__ void spread(Real *to, const Real *from, const Real *walls, int w, int h) {
    for (int y = Y; y < h; y += gridDim.y * blockDim.y) {
        const int x = X, c = y * w + x;
        if (x >= w)
            continue;

        if (walls[c] > 0.8f)
            to[c] = 0;
        else
            to[c] = 0.5f * from[y * w + min(x + 1, w - 1)] + 0.4f * from[max(y - 1, 0) * w + x];
    }
}

static void walls_and_a_strided_loop(int w, int h, int steps) {
    float *a = new_field(w * h, 10, 0, 1), *b = new_field(w * h, 11, 0, 1), *walls = new_field(w * h, 12, 0, 1);
    for (int step = 0; step < steps; step++) {
        spread<<<PLANE(w, 8)>>>(b, a, walls, w, h);
        std::swap(a, b);
    }
    print_digest("walls", a, w * h);
}

int main(int argc, char **argv) {
    const int w = argc > 3 ? atoi(argv[1]) : 64, h = argc > 3 ? atoi(argv[2]) : 48,
              steps = argc > 3 ? atoi(argv[3]) : 20;
    pointers_in_a_structure(w, h, steps);
    red_and_black_in_place(w, h, steps);
    rows_of_different_lengths(w, h, steps);
    pitched(w, h, steps);
    life(w, h, steps);
    walls_and_a_strided_loop(w, h, steps);
}
