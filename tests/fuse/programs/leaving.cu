/* However the host leaves a region, the launches before that point have run, and errors show where they did. */
#include <stdexcept>
#include <vector>

#include "common.cuh"

static void fail_to_allocate() {
    void *huge;
    cudaMalloc(&huge, (size_t)1 << 50);
}

static void show(const char *name, int status, float *a, float *b, int n) {
    printf("%s: status %d, pending %d\n", name, status, (int)cudaGetLastError());
    print_digest(name, a, n);
    print_digest(name, b, n);
}

__global__ void returns(float *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = in[i] + 1;
}

/* report: : twice, returns */
static int step_that_returns(float *a, float *b, int n) {
    twice<<<LINE(n)>>>(b, a, n);
    if (cudaGetLastError() != cudaSuccess)
        return 1;
    returns<<<LINE(n)>>>(a, b, n);
    return 0;
}

/* report: : returns, twice */
static void step_that_throws(float *a, float *b, int n) {
    returns<<<LINE(n)>>>(b, a, n);
    cudaError_t status = cudaGetLastError();
    if (status)
        throw std::runtime_error("a launch failed");
    twice<<<LINE(n)>>>(a, b, n);
}

static int step_that_allocates(float *a, float *b, int n, size_t bytes) {
    void *work;
    twice<<<LINE(n)>>>(b, a, n);
    if (cudaMalloc(&work, bytes) != cudaSuccess)
        return 1;
    twice<<<LINE(n)>>>(a, b, n);
    return 0;
}

static int step_with_block(float *a, float *b, int n, int block) {
    twice<<<LINE(n)>>>(b, a, n);
    returns<<<(n + block - 1) / block, block>>>(a, b, n);
    int status = cudaGetLastError();
    twice<<<LINE(n)>>>(b, a, n);
    return status;
}

/* `kept` is read only after the loop, whose last step is not the one that its counter shows. */
static int loop_that_fails(float *a, float *kept, int n, int steps) {
    for (int step = 0; step < steps; step++) {
        if (step == 2)
            fail_to_allocate();
        twice<<<LINE(n)>>>(kept, a, n);
        returns<<<LINE(n)>>>(a, kept, n);
        if (cudaGetLastError() != cudaSuccess)
            return 1;
        if (step == 1)
            fail_to_allocate();
        if (cudaPeekAtLastError() != cudaSuccess)
            return 2;
    }
    return 0;
}

static float *seen_at_exit;
static int count_at_exit;

static void show_at_exit() {
    print_digest("at exit", seen_at_exit, count_at_exit);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1 << 24, fails = argc > 2 ? atoi(argv[2]) : 0;
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *kept = new_field(n, 3, 0, 1);
    for (int round = 0; round < 3; round++) {
        if (fails && round == 1)
            fail_to_allocate();
        show("return", step_that_returns(a, b, n), a, b, n);
    }
    show("allocation", step_that_allocates(a, b, n, (size_t)1 << (fails ? 50 : 4)), a, b, n);
    show("block", step_with_block(a, b, n, fails ? 8192 : 128), a, b, n);
    show("loop", loop_that_fails(a, kept, n, fails ? 9 : 1), a, kept, n);

    try {
        if (fails)
            fail_to_allocate();
        step_that_throws(a, b, n);
    } catch (const std::runtime_error &) {
    }
    show("throw", 0, a, b, n);

    std::vector<int> table(1);
    try {
        twice<<<LINE(n)>>>(b, a, n);
        table.at(fails) = 1;
        smooth<<<LINE(n)>>>(a, b, n);
    } catch (const std::out_of_range &) {
    }
    show("library", 0, a, b, n);

    seen_at_exit = b;
    count_at_exit = n;
    atexit(show_at_exit);
    twice<<<LINE(n)>>>(b, a, n);
    if (fails)
        exit(0);
    smooth<<<LINE(n)>>>(a, b, n);
}
