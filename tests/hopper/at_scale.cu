// What needs a GPU's size or speed: indices past 2^31, a thousand runs, and calls chained in a stream and in a graph.
#include "testing.cuh"

using namespace lathe;

__host__ __device__ inline int pattern(size_t index) {
    return static_cast<int>(index % 1021 % 4 + 1) * (index % 2042 < 1021 ? 1 : -1);
}

template <typename T>
__global__ void fill(T *values, size_t count) {
    for (size_t i = blockIdx.x * 256ull + threadIdx.x; i < count; i += gridDim.x * 256ull)
        values[i] = static_cast<T>(static_cast<float>(pattern(i)));
}

static void test_long_sum(Context &context) {
    const size_t count = (1ull << 31) + 12345;
    const DeviceArray<float> values(count), result(1);
    fill<<<4096, 256>>>(values.data, count);
    long long exact = 0;
    for (size_t i = count - count % 2042; i < count; i++) // Whole periods cancel.
        exact += pattern(i);
    MUST(sum(context, values.data, count, result.data));
    EXPECT(result.read()[0] == exact, "%g for %lld", result.read()[0], exact);
}

template <typename T, typename... Method>
static void test_far_entries(Context &context, Method... method) {
    const int m = 70001, n = 32776, k = 8;
    const DeviceArray<T> a(1ull * m * k), b(1ull * k * n), c(1ull * m * n);
    fill<<<256, 256>>>(a.data, a.count);
    fill<<<256, 256>>>(b.data, b.count);
    MUST(cudaMemset(c.data, 0xff, c.count * sizeof(T)));
    MUST(gemm(context, m, n, k, 1, a.data, k, b.data, n, 0, c.data, n, method...));
    std::vector<T> last_row(n);
    MUST(cudaMemcpy(last_row.data(), c.data + c.count - n, n * sizeof(T), cudaMemcpyDeviceToHost));
    int wrong = 0;
    for (int column = 0; column < n; column++) {
        int exact = 0;
        for (int i = 0; i < k; i++)
            exact += pattern((m - 1) * k + i) * pattern(i * n + column);
        wrong += static_cast<float>(last_row[column]) != exact;
    }
    EXPECT(wrong == 0, "%d entries of %zu bytes", wrong, sizeof(T));
}

static void test_thousand_sums(Context &context) {
    const Matrix<float> values(1, 5000011, 0, 0, exponents(-10, 10));
    const DeviceArray<float> results(1000);
    for (int i = 0; i < 1000; i++)
        MUST(sum(context, values.data(), 5000011, results.data + i));
    const std::vector<float> sums = results.read();
    EXPECT(std::isfinite(sums[0]) && std::count(sums.begin(), sums.end(), sums[0]) == 1000, "runs differ");
}

// Kernels may start before the one before them ends, so each must wait before it touches that one's data.
template <typename T, typename... Method>
static void test_chain(int size, Method... method) {
    cudaStream_t stream;
    MUST(cudaStreamCreate(&stream));
    Context context(stream);
    Matrix<T> x(size, size, 0, 0, normal), y(size, size, 0, 0, normal), factor(size, size, 0, 0, normal);
    const auto chain = [&](bool pause) {
        for (int i = 0; i < 10; i++) {
            MUST(gemm(context, size, size, size, 1 / sqrtf(size), (i % 2 ? y : x).data(), size, factor.data(), size, 0,
                      (i % 2 ? x : y).data(), size, method...));
            if (pause)
                MUST(cudaStreamSynchronize(stream));
        }
    };
    chain(true);
    const std::vector<T> wanted = x.device.read();
    x.device.write(x.host);
    chain(false);
    EXPECT(same_bits(x.device.read(), wanted), "in a stream, size %d", size);

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    x.device.write(x.host);
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    chain(false);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&runnable, graph));

    // The graph must survive the growth of the workspace.
    if (const char *captured = context.gemm_workspace.data()) {
        MUST(context.gemm_workspace.reserve(context.gemm_workspace.size() + (64 << 20)));
        cudaPointerAttributes attributes;
        MUST(cudaPointerGetAttributes(&attributes, captured));
        EXPECT(attributes.type == cudaMemoryTypeDevice && captured != context.gemm_workspace.data(),
               "the graph's workspace was freed, size %d", size);
    }

    MUST(cudaGraphLaunch(runnable, stream));
    EXPECT(same_bits(x.device.read(), wanted), "in a graph, size %d", size);
    MUST(cudaGraphExecDestroy(runnable));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaStreamDestroy(stream));
}

int main() {
    Context context;
    test_long_sum(context);
    test_thousand_sums(context);
    test_far_entries<__nv_bfloat16>(context);
    for (const GemmMethod method : {GemmMethod::simt, GemmMethod::split_fp16})
        test_far_entries<float>(context, method);
    for (const int size : {512, 777, 2056}) {
        test_chain<__nv_bfloat16>(size);
        test_chain<float>(size, GemmMethod::simt);
        test_chain<float>(size, GemmMethod::split_fp16);
        if (size % 4 != 0)
            continue;
        test_chain<float>(size, GemmMethod::streamed_fp16);
        test_chain<float>(size, GemmMethod::hybrid_fp16);
    }
    return finish();
}
