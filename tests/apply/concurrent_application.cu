// Launches one kernel in ways that depend on what CUDA promises about streams, graphs and contexts.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <unistd.h>

enum { COUNT = 256 };

__global__ void blend(float *out, const float *in) {
    out[threadIdx.x] = out[threadIdx.x] / 2 + in[threadIdx.x];
}

// Slow enough for two launches to overlap, if nothing orders them.
__global__ void increment(float *values) {
    float value = values[threadIdx.x];
    for (long long start = clock64(); clock64() - start < 20000000;) {
    }
    values[threadIdx.x] = value + 1;
}

static float *buffers[4];
static cudaStream_t first, second;
static std::atomic<bool> is_released;

static void set_up() {
    for (int which = 0; which < 4; which++) {
        float host[COUNT];
        for (int i = 0; i < COUNT; i++)
            host[i] = 10 * which + i % 7;
        cudaMalloc(&buffers[which], sizeof host);
        cudaMemcpy(buffers[which], host, sizeof host, cudaMemcpyHostToDevice);
    }

    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
}

static void launch(cudaStream_t stream, int pair = 0) {
    blend<<<1, COUNT, 0, stream>>>(buffers[2 * pair], buffers[2 * pair + 1]);
}

template <typename Work>
static cudaGraph_t record(Work work) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(first, &graph);
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

static void reset_between_launches() {
    launch(nullptr);
    cudaDeviceReset();
    set_up();
    launch(nullptr);
}

#ifndef __LATHE_CC__
static void fork_in_a_graph() {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaGraph_t graph = record([&] {
        cudaEventRecord(event, first);
        cudaStreamWaitEvent(second, event);
        for (int i = 0; i < 8; i++) {
            launch(first, 0);
            launch(second, 1);
        }
        cudaEventRecord(event, second);
        cudaStreamWaitEvent(first, event);
    });
    cudaGraphLaunch(instantiate(graph), first);
}

static void update_a_disabled_node() {
    auto work = [] {
        launch(first, 0);
        launch(first, 1);
    };
    cudaGraph_t graph = record(work);
    cudaGraphExec_t executable = instantiate(graph);

    cudaGraphNode_t root;
    size_t count = 1;
    cudaGraphExecUpdateResultInfo outcome;
    cudaGraphGetRootNodes(graph, &root, &count);
    cudaGraphNodeSetEnabled(executable, root, 0);
    cudaGraphExecUpdate(executable, record(work), &outcome);
    cudaGraphLaunch(executable, first);
}

static void launch_a_graph_on_two_streams() {
    cudaGraphExec_t executable = instantiate(record([] {
        launch(first);
        increment<<<1, COUNT, 0, first>>>(buffers[2]);
    }));
    for (int i = 0; i < 4; i++)
        cudaGraphLaunch(executable, i % 2 ? first : second);
}

static void wait_for_release(void *) {
    for (int milliseconds = 0; !is_released && milliseconds < 40000; milliseconds++)
        usleep(1000);
    if (!is_released)
        puts("never released");
}

// A replacement is due for another check by the time that the other stream waits for this thread.
static void launch_beside_a_blocked_stream() {
    for (int i = 0; i < 100; i++)
        launch(first);
    usleep(1200000);

    cudaLaunchHostFunc(second, wait_for_release, nullptr);
    for (int i = 0; i < 100; i++)
        launch(first);
    is_released = true;
}
#endif

int main(int, char **argv) {
    auto is = [&](const char *habit) { return strcmp(argv[1], habit) == 0; };
    set_up();
    if (is("once"))
        launch(first);
    if (is("reset"))
        reset_between_launches();
#ifndef __LATHE_CC__
    if (is("fork"))
        fork_in_a_graph();
    if (is("disabled"))
        update_a_disabled_node();
    if (is("streams"))
        launch_a_graph_on_two_streams();
    if (is("blocked"))
        launch_beside_a_blocked_stream();
#endif

    cudaDeviceSynchronize();
    for (float *buffer : buffers) {
        float host[COUNT];
        double sum = 0;
        cudaError_t error = cudaMemcpy(host, buffer, sizeof host, cudaMemcpyDeviceToHost);
        for (float value : host)
            sum += value;
        printf("%d %.7g\n", error, sum);
    }
}
