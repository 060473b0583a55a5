/* The kernels of test_backend.c, which knows some of these lines by number. */
struct Node {
    Node *next;
    int value;
};

struct Large {
    int values[900];
};

static __device__ __noinline__ int descend(int depth) {
    volatile int kept = depth;
    return depth ? descend(depth - 1) + kept : 0;
}

extern "C" {
__global__ void misbehaves(int *data, const int *how) {
    __shared__ int shared[4];
    if (threadIdx.x != 2)
        return;

    assert(how[0] != 1);
    if (how[0] == 2)
        __trap();

    data[how[1]] = descend(how[2]);
    ((volatile int *)shared)[how[3]] = 1;
}

__global__ void prints(const int *zero) {
    char own[] = "own";
    own[*zero] = 'O';
    printf("%d %5.2f|%-6s|%s %lld %hhx %c %*u %#06x 100%% %e %s\n", -1, 2.5F, "text", own, 1LL << 40, 0x1ff, 'c', 4, 7,
           255, 1e-3, (const char *)(size_t)*zero);
    printf("no arguments, no newline");
}

__global__ void sums_list(const Node *node, int *sum) {
    for (*sum = 0; node; node = node->next)
        *sum += node->value;
}

__global__ void picks(char first, Large large, short last, int *out) {
    out[threadIdx.x] = first + large.values[threadIdx.x * 299] + last;
}

__global__ void negates(float *x) {
    x[0] = -x[0];
}

__global__ void samples(cudaTextureObject_t texture, cudaSurfaceObject_t surface) {
    surf2Dwrite(tex2D<float>(texture, 1.0F + 5 * threadIdx.x, 1.5F), surface, 4 * threadIdx.x, 0);
}
}
