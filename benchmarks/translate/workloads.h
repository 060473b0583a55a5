/* The kernels that exist both in CUDA and as hand-written OpenCL, and how they are timed. Each takes (a, b, c, n):
 * two inputs of random floats in [0, 1), an output, and a size. A program prints "NAME WALL_S CPU_S CHECKSUM" for each.
 */
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

/* The name, n, the grid's two sides and the block's two. `count` is the length of each buffer, and `side` its root. */
#define EACH_TWIN(X)                                                                                                   \
    X(saxpy, count, count / 256, 1, 256, 1)                                                                            \
    X(strided_triad, count, count / 4096, 1, 256, 1)                                                                   \
    X(stencil_2d, side, side / 32, side / 8, 32, 8)                                                                    \
    X(stencil_3d, side / 4, side / 128, side / 32, 32, 8)                                                              \
    X(convolution, count, count / 256, 1, 256, 1)                                                                      \
    X(transpose, side, side / 32, side / 32, 32, 8)                                                                    \
    X(plain_product, side / 4, side / 64, side / 64, 16, 16)                                                           \
    X(tiled_product, side / 4, side / 64, side / 64, 16, 16)                                                           \
    X(histogram, count, count / 4096, 1, 256, 1)                                                                       \
    X(tree_sum, count, count / 256, 1, 256, 1)                                                                         \
    X(block_scan, count, count / 256, 1, 256, 1)                                                                       \
    X(bitonic_sort, count, count / 2048, 1, 256, 1)                                                                    \
    X(n_body, side * 4, side / 32, 1, 128, 1)                                                                          \
    X(sparse_product, count, count / 4096, 1, 256, 1)                                                                  \
    X(black_scholes, count, count / 1024, 1, 256, 1)                                                                   \
    X(mandelbrot, side / 2, side / 32, side / 32, 16, 16)                                                              \
    X(shuffle_sum, count, count / 256, 1, 256, 1)                                                                      \
    X(shuffle_scan, count, count / 256, 1, 256, 1)                                                                     \
    X(shuffle_softmax, count / 512, count / 4096, 1, 256, 1)                                                           \
    X(vote_count, count, count / 256, 1, 256, 1)

/* The arguments are the side, and perhaps the one kernel to run; with a side of 0 a program only starts and launches.
 */
static int side, count;
static const char *chosen;

static std::vector<float> random_floats(unsigned seed) {
    std::vector<float> values(count);
    for (float &value : values)
        value = ((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-24F;
    return values;
}

static void read_arguments(int argc, char **argv) {
    side = argc > 1 ? atoi(argv[1]) : 1024;
    count = std::max(side * side, 1);
    chosen = argc > 2 ? argv[2] : nullptr;
}

static double seconds(clockid_t clock) {
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* The best of five batches of about 5 ms. Queue has clear(), finish() and read(). */
template <class Queue, class Launch>
static void measure(const char *name, Queue &queue, Launch launch) {
    if (chosen && !strstr(name, chosen))
        return;
    queue.clear();
    launch();
    double checksum = 0, wall = 1e9, cpu = 1e9;
    static std::vector<float> values(count);
    queue.read(values);
    for (float value : values)
        checksum += value;
    for (int batch = 0, launches = 1; batch < 6; batch++) {
        double wall_start = seconds(CLOCK_MONOTONIC), cpu_start = seconds(CLOCK_PROCESS_CPUTIME_ID);
        for (int i = 0; i < launches; i++)
            launch();
        queue.finish();
        wall = std::min(wall, (seconds(CLOCK_MONOTONIC) - wall_start) / launches);
        cpu = std::min(cpu, (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / launches);
        launches = (int)std::ceil(5e-3 / wall);
    }
    printf("%s %.4e %.4e %.6e\n", name, wall, cpu, checksum);
    fflush(stdout);
}
