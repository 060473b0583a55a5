// A cuBLAS product, a kernel from NVRTC, and a launch that goes into a graph.
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>
#include <vector>

__global__ void in_graph(float *y) {
    y[threadIdx.x] += 1;
}

int main() {
    const int n = 1024;
    std::vector<float> host(n * n);
    for (size_t i = 0; i < host.size(); i++)
        host[i] = i % 1001 / 500.0f - 1;
    float *a, *c, one = 1, zero = 0;
    cudaMalloc(&a, n * n * sizeof(float));
    cudaMalloc(&c, n * n * sizeof(float));
    cudaMemcpy(a, host.data(), n * n * sizeof(float), cudaMemcpyHostToDevice);
    cublasHandle_t handle;
    cublasCreate(&handle);
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, c, n);

    const char *header = "#define STEP 2", *header_name = "step.h", *option = "-DFACTOR=3";
    nvrtcProgram program;
    nvrtcCreateProgram(&program,
                       "#include <step.h>\nextern \"C\" __global__ void made(float *y) { y[threadIdx.x] = "
                       "y[threadIdx.x] * FACTOR + STEP; }",
                       "made.cu", 1, &header, &header_name);
    nvrtcCompileProgram(program, 1, &option);
    std::vector<char> ptx(1 << 16);
    nvrtcGetPTX(program, ptx.data());
    CUmodule module;
    CUfunction made;
    cuModuleLoadData(&module, ptx.data());
    cuModuleGetFunction(&made, module, "made");
    void *arguments[] = {&c};
    cuLaunchKernel(made, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr);

    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    in_graph<<<1, 32, 0, stream>>>(c);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);
    cudaGraphLaunch(runnable, stream);
    return cudaDeviceSynchronize() != cudaSuccess;
}
