/* The time loop of solver_application.cu through the driver API, with no header of NVIDIA's. It links the driver, and
 * gets its launch function as a runtime does if its command line says "lookup". */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, *unused[3];
} KernelNode;

typedef int LaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                         void **);
LaunchKernel cuLaunchKernel;
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuCtxSynchronize(void);
int cuModuleLoadData(void **, const void *), cuModuleGetFunction(void **, void *, const char *);
int cuMemAlloc_v2(float **, size_t), cuMemcpyHtoD_v2(void *, const void *, size_t),
    cuMemcpyDtoH_v2(void *, void *, size_t);
int cuMemcpyDtoDAsync_v2(void *, void *, size_t, void *), cuMemsetD32Async(void *, unsigned, size_t, void *);
int cuStreamCreate(void **, unsigned), cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **);
int cuGraphCreate(void **, unsigned), cuGraphDestroy(void *), cuGraphLaunch(void *, void *);
int cuGraphAddKernelNode_v2(void **, void *, void **, size_t, const KernelNode *);
int cuGraphInstantiateWithFlags(void **, void *, size_t);
int cuGraphExecKernelNodeSetParams_v2(void *, void *, const KernelNode *);
int nvrtcCreateProgram(void **, const char *, const char *, int, void *, void *);
int nvrtcCompileProgram(void *, int, void *), nvrtcGetPTX(void *, char *);

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(9)) : (void)0)

static const char source[] = "__constant__ float bias = 1; __device__ int relaxations;\n"
                             "extern \"C\" __global__ void scale(int n, float factor, const float *x, float *y) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) y[i] = factor * x[i] + bias; }\n"
                             "extern \"C\" __global__ void relax(int n, const float *y, float *x) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) x[i] = 0.5f * x[i] + y[i];\n"
                             "    if (i == 0) relaxations++; }\n";

enum { COUNT = 1024 };

static char **words;
static LaunchKernel *launch_kernel = cuLaunchKernel;
static int n = COUNT;
static float factor = 0.25f, *x, *y;
static KernelNode scale = {NULL, {8, 1, 1}, {128, 1, 1}, 0, (void *[]){&n, &factor, &x, &y}};
static KernelNode relax = {NULL, {8, 1, 1}, {128, 1, 1}, 0, (void *[]){&n, &y, &x}};
static void *stream, *scale_node;

static int has(const char *word) {
    for (char **each = words; *each; each++)
        if (!strcmp(*each, word))
            return 1;
    return 0;
}

static void launch(const KernelNode *node) {
    CHECK(launch_kernel(node->function, 8, 1, 1, 128, 1, 1, 0, stream, node->arguments, NULL));
}

static void print_sum(float *values) {
    static float host[COUNT];
    double sum = 0;
    CHECK(cuMemcpyDtoH_v2(host, values, sizeof host));
    for (int i = 0; i < COUNT; i++)
        sum += host[i] * (i % 7 + 1.0);
    printf("%.9g\n", sum);
}

static void set_up(void) {
    static char ptx[1 << 16];
    static float ramp[COUNT];
    void *context, *program, *module;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuStreamCreate(&stream, 0));
    CHECK(nvrtcCreateProgram(&program, source, "solver.cu", 0, NULL, NULL) || nvrtcCompileProgram(program, 0, NULL));
    CHECK(nvrtcGetPTX(program, ptx) || cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&scale.function, module, "scale") ||
          cuModuleGetFunction(&relax.function, module, "relax"));

    for (int i = 0; i < COUNT; i++)
        ramp[i] = (float)(i % 97 + 1);
    CHECK(cuMemAlloc_v2(&x, sizeof ramp) || cuMemAlloc_v2(&y, sizeof ramp));
    CHECK(cuMemcpyHtoD_v2(x, ramp, sizeof ramp) || cuMemcpyHtoD_v2(y, ramp, sizeof ramp));

    int (*look_up)(const char *, void *, int, size_t, int *) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    CHECK(has("lookup") && look_up("cuLaunchKernel", &launch_kernel, 12000, 0, NULL));
}

static void *make_graph(void) {
    void *graph, *relax_node, *executable;
    if (has("nodes")) {
        CHECK(cuGraphCreate(&graph, 0) || cuGraphAddKernelNode_v2(&scale_node, graph, NULL, 0, &scale));
        CHECK(cuGraphAddKernelNode_v2(&relax_node, graph, &scale_node, 1, &relax));
    } else {
        CHECK(cuStreamBeginCapture_v2(stream, 0));
        launch(&scale);
        launch(&relax);
        CHECK(cuStreamEndCapture(stream, &graph));
    }

    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(!has("nodes") && cuGraphDestroy(graph));
    return executable;
}

int main(int argc, char **argv) {
    words = argv + (argc > 0);
    set_up();
    void *first_stream = stream, *side_stream = NULL;
    CHECK(has("sides") && cuStreamCreate(&side_stream, 0));
    void *executable = has("graph") || has("nodes") ? make_graph() : NULL;

    for (int step = 0; step < 12; step++) {
        if (has("shrink") && step == 6) {
            n = COUNT - 100;
            CHECK(executable && cuGraphExecKernelNodeSetParams_v2(executable, scale_node, &scale));
        }
        if (has("vary"))
            factor += 1.0f / 64;
        if (executable) {
            CHECK(cuGraphLaunch(executable, stream));
            continue;
        }

        /* Both streams wait for the default one, and it for them. */
        if (has("sides"))
            print_sum(x);
        stream = has("sides") && step % 2 ? side_stream : first_stream;
        launch(&scale);
        CHECK(has("waits") && cuCtxSynchronize());
        CHECK(has("timed") && clock() < 0);
        if (has("peek") && step % 4 == 3)
            print_sum(y);
        launch(&relax);
        CHECK(has("transfers") && cuMemcpyDtoDAsync_v2(y, x, COUNT * sizeof *x, stream));
        CHECK(has("transfers") && cuMemsetD32Async(x + 8, 0x40400000, 16, stream));
    }

    /* A launch that no call follows. */
    if (has("vanish") || has("idle"))
        launch(&scale);
    if (has("idle") && usleep(1000000) == 0)
        _exit(0);
    if (has("vanish"))
        return 0;

    CHECK(cuCtxSynchronize());
    print_sum(x);
    return 0;
}
