/* Launches and allocations in macros, and set-up code that is too large to follow. */
#include "common.cuh"

#define RUN(kernel, ...) kernel<<<LINE(n)>>>(__VA_ARGS__, n)
#define STAGE(name, out, ...)                                                                                          \
    do {                                                                                                               \
        RUN(name##_stage, out, ##__VA_ARGS__);                                                                         \
        CHECK(cudaGetLastError());                                                                                     \
        last = #name;                                                                                                  \
    } while (0)
#define EVERYWHERE <<<LINE(n)>>>
#define FIELD(array) CHECK(cudaMalloc(&array, n * sizeof *array))

#define LEVEL(name, inner)                                                                                             \
    static void name(int choice) {                                                                                     \
        for (int i = 0; i < choice; i++) {                                                                             \
            inner(choice - 1), inner(choice - 2), inner(choice - 3), inner(choice - 4);                                \
        }                                                                                                              \
    }

static int calls;

static void count(int choice) {
    calls += choice;
}
LEVEL(level1, count)
LEVEL(level2, level1)
LEVEL(level3, level2)
LEVEL(level4, level3)
LEVEL(level5, level4)
LEVEL(level6, level5)
LEVEL(level7, level6)
LEVEL(level8, level7)

__global__ void fill_stage(float *out, int n) {
    if (THREAD < n)
        out[THREAD] = THREAD % 7;
}

__global__ void negate_stage(float *out, const float *in, int n) {
    if (THREAD < n)
        out[THREAD] = -in[THREAD];
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1 << 24;
    const char *last = "";
    level8(1); /* report: is too large to follow */

    /* report: : fill_stage, negate_stage */
    float *a, *b, *managed;
    FIELD(a);
    FIELD(b);
    STAGE(fill, b);
    STAGE(negate, a, /* the input */
          b);
    print_digest(last, a, n);

    /* report: second buffer, swapped in: a */
    RUN(smooth, b, a);
    twice EVERYWHERE(a, b, n);
    print_digest("a", a, n);

    /* report: second buffer, swapped in: managed */
    cudaMallocManaged(&managed, n * sizeof(float));
    RUN(fill_stage, managed);
    print_digest("before", managed, n);
    RUN(smooth, b, managed);
    RUN(twice, managed, b);
    print_digest("after", managed, n);
}
