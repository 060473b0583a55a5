// Launches that only the CUDA driver offers: on textures and surfaces, on every kind of memory, and in special shapes.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <vector>

#define CHECK(call)                                                                                                    \
    if (int code = (call))                                                                                             \
    exit(fprintf(stderr, "line %d: error %d\n", __LINE__, code))

__global__ void filtered(cudaTextureObject_t image, float4 *out) {
    out[threadIdx.x] = tex2D<float4>(image, threadIdx.x * 0.013f - 0.4f, threadIdx.x * 0.029f);
}

__global__ void pitched(size_t one, cudaTextureObject_t image, float *out) {
    out[threadIdx.x] = one + tex2D<float>(image, threadIdx.x * 4, threadIdx.x * 7);
}

__global__ void fetched(cudaTextureObject_t line, float *out) {
    out[threadIdx.x] = tex1Dfetch<float>(line, threadIdx.x * 999);
}

__global__ void painted(cudaSurfaceObject_t volume) {
    int x = threadIdx.x * sizeof(float), y = blockIdx.x, z = blockIdx.y;
    surf3Dwrite(surf3Dread<float>(volume, x, y, z) + y - z, volume, x, y, z);
}

__global__ void layered(cudaTextureObject_t layers, float *out) {
    out[threadIdx.x] = tex2DLayered<float>(layers, 1, 1, 1);
}

enum Memory { GROWN, POOLED, MANAGED, PINNED, REGISTERED };

template <int MEMORY>
__global__ void doubled(float *x) {
    x[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

__global__ void together(float *x) {
    float other = x[(blockIdx.x + 1) % gridDim.x];
    cooperative_groups::this_grid().sync();
    x[blockIdx.x] = other;
}

__global__ void roomy(float *x) {
    extern __shared__ float staged[];
    staged[threadIdx.x * 500] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = staged[(31 - threadIdx.x) * 500];
}

__global__ void by_hand(float *x) {
    x[0]++;
}

static const int n = 3 << 19;
static std::vector<float> values(n);

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling = {}) {
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static cudaResourceDesc array_of(cudaChannelFormatDesc format, size_t texel_bytes, cudaExtent extent, int flags) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    CHECK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(values.data(), extent.width * texel_bytes, extent.width, extent.height);
    copy.dstArray = resource.res.array.array;
    copy.extent = {extent.width, extent.height, extent.depth ? extent.depth : 1};
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    return resource;
}

static void launch_on_textures(float *in, float *out) {
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
    cudaTextureDesc smooth = {{cudaAddressModeMirror, cudaAddressModeMirror}, cudaFilterModeLinear};
    smooth.readMode = cudaReadModeNormalizedFloat;
    smooth.normalizedCoords = 1;
    filtered<<<1, 64>>>(texture_of(array_of(cudaCreateChannelDesc<uchar4>(), 4, {1111, 1203}, 0), smooth),
                        (float4 *)out);
    cudaResourceDesc rows = {cudaResourceTypePitch2D}, line = {cudaResourceTypeLinear};
    rows.res.pitch2D = {in, floats, 300, 500, 2048};
    pitched<<<1, 96>>>(1, texture_of(rows), out);
    line.res.linear = {in, floats, n * sizeof(float)};
    fetched<<<1, 64>>>(texture_of(line), out);
    cudaResourceDesc volume = array_of(floats, 4, {123, 101, 99}, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateSurfaceObject(&surface, &volume));
    painted<<<dim3(101, 99), 123>>>(surface);
    layered<<<1, 1>>>(texture_of(array_of(floats, 4, {8, 8, 2}, cudaArrayLayered)), out);
}

// One array over three mappings, as a growing allocator makes it.
static float *grown_array() {
    const size_t step = 2 << 20;
    CUdeviceptr start;
    CUmemAllocationProp on_device = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {on_device.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemAddressReserve(&start, 1 << 30, 0, 0, 0));
    for (size_t at = 0; at < n * sizeof(float); at += step) {
        CUmemGenericAllocationHandle handle;
        CHECK(cuMemCreate(&handle, step, &on_device, 0));
        CHECK(cuMemMap(start + at, step, 0, handle, 0));
        CHECK(cuMemSetAccess(start + at, step, &access, 1));
    }
    return (float *)start;
}

template <int MEMORY>
static void launch_on(float *x) {
    CHECK(cudaMemcpy(x, values.data(), n * sizeof(float), cudaMemcpyDefault));
    doubled<MEMORY><<<n / 256, 256>>>(x);
}

int main() {
    for (int i = 0; i < n; i++)
        values[i] = i % 1009 * 0.37f;
    float *in, *out, *pooled, *managed, *pinned, *registered = (float *)aligned_alloc(4096, n * sizeof(float));
    CHECK(cudaMalloc(&in, n * sizeof(float)));
    CHECK(cudaMalloc(&out, 4096));
    CHECK(cudaMemcpy(in, values.data(), n * sizeof(float), cudaMemcpyHostToDevice));
    launch_on_textures(in, out);

    CHECK(cudaMallocAsync(&pooled, n * sizeof(float), nullptr));
    CHECK(cudaMallocManaged(&managed, n * sizeof(float)));
    CHECK(cudaMallocHost(&pinned, n * sizeof(float)));
    CHECK(cudaHostRegister(registered, n * sizeof(float), cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&registered, registered, 0));
    launch_on<GROWN>(grown_array());
    launch_on<POOLED>(pooled);
    launch_on<MANAGED>(managed);
    launch_on<PINNED>(pinned);
    launch_on<REGISTERED>(registered);

    void *arguments[] = {&in};
    CHECK(cudaLaunchCooperativeKernel((void *)together, 8, 1, arguments));
    CHECK(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 64000));
    roomy<<<1, 32, 64000, cudaStreamPerThread>>>(in);

    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaKernelNodeParams launch = {(void *)by_hand, 1, 1, 0, arguments};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiate(&runnable, graph, 0));
    CHECK(cudaGraphLaunch(runnable, nullptr));
    CHECK(cudaDeviceSynchronize());
}
