/* Time loops whose host code needs the device now and then, and that must all get passes. The arguments are the width,
 * the height and the number of steps. */
#include <iterator>
#include <utility>
#include <vector>

#include "common.cuh"

#define PLANE dim3((w + 15) / 16, (h + 3) / 4), dim3(16, 4)

static int w, h;

__global__ void drift(float *to, const float *from, int w, int h) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, c = y * w + x;
    if (x > 0 && x < w && y < h - 1)
        to[c] = 0.5f * from[c - 1] + 0.4f * from[c + w];
}

#define SAMPLE(step, field)                                                                                            \
    if ((step) % 7 == 6) {                                                                                             \
        float sample;                                                                                                  \
        CHECK(cudaMemcpy(&sample, (field) + w + 2, sizeof sample, cudaMemcpyDeviceToHost));                            \
        printf("%a\n", sample);                                                                                        \
    }

static void output_in_a_macro(int steps) {
    float *a = new_field(w * h, 1, 0, 1), *b = new_field(w * h, 2, 0, 1);
    int step = 0;
    do {
        drift<<<PLANE>>>(b, a, w, h);
        std::swap(a, b);
        SAMPLE(step, a)
    } while (++step < steps);
    print_digest("macro", a, w * h);
}

static float doubled_corner(const float *field) {
    float *scratch, corner;
    cudaMalloc(&scratch, w * sizeof *scratch);
    for (int row = 0; row < 2; row++)
        twice<<<LINE(w)>>>(scratch, field + row * w, w);
    cudaMemcpy(&corner, scratch + 1, sizeof corner, cudaMemcpyDeviceToHost);
    cudaFree(scratch);
    return corner;
}

/* The test of convergence allocates, launches in a loop, and leaves in the middle of a batch. */
static void until_it_converges(int steps) {
    float *a = new_field(w * h, 3, 0, 1), *b = new_field(w * h, 4, 0, 1);
    for (int step = 0; step < 100 * steps; step++) {
        drift<<<PLANE>>>(b, a, w, h);
        std::swap(a, b);
        if (step % 8 != 7)
            continue;
        else if (doubled_corner(a) < 0.05f || step > steps)
            break;
    }
    print_digest("converged", a, w * h);
}

static float *returning_early(int steps) {
    float *a = new_field(w * h, 5, 0, 1), *b = new_field(w * h, 6, 0, 1);
    int step = 0;
    for (;;) {
        drift<<<PLANE>>>(b, a, w, h);
        std::swap(a, b);
        if (++step == steps)
            return a;
    }
}

static void managed(int steps) {
    float *a, *b;
    cudaMallocManaged(&a, w * h * sizeof *a);
    cudaMallocManaged(&b, w * h * sizeof *b);
    for (int i = 0; i < w * h; i++)
        a[i] = b[i] = i % 13;

    const std::reverse_iterator<float *> backwards(a + 2 * w);
    const float &watched = backwards[2];
    for (int step = 0; step < steps; step++) {
        drift<<<PLANE>>>(b, a, w, h);
        CHECK(cudaDeviceSynchronize());
        std::swap(a, b);
        if (step % 9 == 8) {
            std::vector<float> row(a + w, a + 2 * w);
            printf("%a\n", row[3]);
            a[2 * w + 1] += 1;
        }
        if (step == 13)
            printf("%a\n", backwards[1]);
        if (step == 21)
            printf("%a\n", watched);
    }
    printf("%a %a\n", a[w + 2], b[w + 2]);
    print_digest("managed", a, w * h);
}

static void in_a_stream(int steps) {
    cudaStream_t stream = 0;
    cudaEvent_t mark = 0;
    cudaStreamCreate(&stream);
    cudaEventCreate(&mark);
    float *a = new_field(w * h, 7, 0, 1), *b = new_field(w * h, 8, 0, 1), sample;
    for (int step = 0; step < steps; step++) {
        drift<<<PLANE, 0, stream>>>(b, a, w, h);
        cudaStreamSynchronize(stream);
        std::swap(a, b);
        if (step % 10 == 9) {
            cudaMemcpyAsync(&sample, a + w + 2, sizeof sample, cudaMemcpyDeviceToHost, stream);
            cudaEventRecord(mark, stream);
            cudaEventSynchronize(mark);
            printf("%a\n", sample);
        }
    }
    print_digest("stream", a, w * h);
}

int main(int argc, char **argv) {
    w = argc > 3 ? atoi(argv[1]) : 64;
    h = argc > 3 ? atoi(argv[2]) : 48;
    const int steps = argc > 3 ? atoi(argv[3]) : 20;
    output_in_a_macro(steps);
    until_it_converges(steps);
    print_digest("returned", returning_early(steps), w * h);
    managed(steps);
    in_a_stream(steps);
}
