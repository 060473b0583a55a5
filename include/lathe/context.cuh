// What the calls of <lathe/kernels.cuh> keep between them: a stream, the device's size and scratch memory.
#pragma once

#include "../kat/hopper/address.cuh"

#include <cuda_runtime.h>
#include <stddef.h>

#include <vector>

#define LATHE_TRY(call)                                                                                                \
    do {                                                                                                               \
        const cudaError_t lathe_status = (call);                                                                       \
        if (lathe_status != cudaSuccess)                                                                               \
            return lathe_status;                                                                                       \
    } while (0)

// Moves a branch's code out of the usual path. A short kernel spends much of its time fetching instructions.
#define LATHE_RARELY(condition) __builtin_expect(!!(condition), 0)

namespace lathe {

template <typename T>
__host__ __device__ constexpr T ceil_div(T value, int divisor) {
    return value / divisor + (value % divisor != 0);
}

template <typename T>
__host__ __device__ constexpr T round_up(T value, int multiple) {
    return ceil_div(value, multiple) * multiple;
}

__host__ __device__ inline bool is_aligned(const void *pointer, size_t bytes) {
    return reinterpret_cast<size_t>(pointer) % bytes == 0;
}

// Device memory that grows to the largest size asked for.
class Workspace {
  public:
    Workspace() = default;
    Workspace(const Workspace &) = delete;
    Workspace &operator=(const Workspace &) = delete;
    ~Workspace() {
        release();
        for (void *old : outgrown)
            cudaFree(old);
    }

    cudaError_t reserve(size_t bytes) {
        if (bytes <= size_bytes)
            return cudaSuccess;
        if (is_borrowed)
            return cudaErrorMemoryAllocation;

        release();
        const cudaError_t status = cudaMalloc(&memory, bytes);
        if (status != cudaSuccess) {
            memory = nullptr;
            cudaGetLastError(); // The caller may go on with a method that needs less, so leave no error behind.
            return status;
        }
        size_bytes = bytes;
        return cudaSuccess;
    }

    // The same, and new memory is zero.
    cudaError_t reserve_zeros(size_t bytes, cudaStream_t stream) {
        if (bytes <= size_bytes)
            return cudaSuccess;
        LATHE_TRY(reserve(bytes));
        return cudaMemsetAsync(memory, 0, bytes, stream);
    }

    // Uses the caller's memory, aligned to 256 bytes, from now on, and never allocates.
    void borrow(void *given, size_t bytes) {
        release();
        memory = given;
        size_bytes = bytes;
        is_borrowed = true;
    }

    // Once a graph has captured the memory's address, growing must not free it.
    void note_capture(cudaStream_t stream) {
        cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
        if (cudaStreamIsCapturing(stream, &status) == cudaSuccess && status != cudaStreamCaptureStatusNone)
            may_be_in_graph = true;
    }

    char *data() const { return static_cast<char *>(memory); }
    size_t size() const { return size_bytes; }

  private:
    void release() {
        const bool is_owned = memory && !is_borrowed;
        if (is_owned && may_be_in_graph)
            outgrown.push_back(memory);
        else if (is_owned)
            cudaFree(memory); // This waits for the kernels that still use it.
        memory = nullptr;
        size_bytes = 0;
    }

    void *memory = nullptr;
    size_t size_bytes = 0;
    bool is_borrowed = false, may_be_in_graph = false;
    std::vector<void *> outgrown;
};

// The arithmetic of an FP32 product.
enum class GemmMethod {
    automatic,     // whichever is fastest for the shape
    simt,          // FP32 multiply-adds on the ordinary cores
    split_fp16,    // three FP16 products on the tensor cores, as accurate as FP32; needs Hopper
    streamed_fp16, // the same, with values split as they are read; also needs rows on 16-byte boundaries
    hybrid_fp16,   // one operand as in split_fp16, and the other as in streamed_fp16
};

#ifndef __LATHE_CC__
// Its launch bound tells the host, without running anything, which target the driver picked for this device.
template <int = 0>
__global__ void __launch_bounds__(KAT_HOPPER ? 64 : 32) target_probe() {}
#endif

constexpr int most_cluster_blocks = 8;

// What the choice of a kernel depends on.
struct DeviceTraits {
    int multiprocessors = 0, most_shared_bytes = 0;
    bool hopper = false; // the device is one, and the program was compiled for sm_90a

    // The rest is read only on Hopper.
    double bytes_a_microsecond = 2.5e6; // what a product gets from memory
    // By their size, how many clusters run at once if each block fills a multiprocessor. A cluster must lie within one
    // group of multiprocessors, and the groups differ from one GPU to the next.
    int resident_clusters[most_cluster_blocks + 1] = {};

    // Reads the current device's traits, once.
    cudaError_t prepare() {
        if (multiprocessors)
            return cudaSuccess;

        int device = 0;
        LATHE_TRY(cudaGetDevice(&device));
        LATHE_TRY(cudaDeviceGetAttribute(&most_shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
#ifndef __LATHE_CC__
        cudaFuncAttributes probe;
        LATHE_TRY(cudaFuncGetAttributes(&probe, target_probe<>));
        hopper = probe.maxThreadsPerBlock == 64;
        if (hopper) {
            LATHE_TRY(read_memory_rate(device));
            LATHE_TRY(count_clusters());
        }
#endif
        return cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    }

#ifndef __LATHE_CC__
  private:
    cudaError_t read_memory_rate(int device) {
        constexpr double share_of_peak = 0.73, transfers_a_cycle = 2;
        int kilohertz = 0, bus_bits = 0;
        LATHE_TRY(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, device));
        LATHE_TRY(cudaDeviceGetAttribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, device));
        if (kilohertz > 0 && bus_bits > 0)
            bytes_a_microsecond = share_of_peak * transfers_a_cycle * (kilohertz / 1e3) * (bus_bits / 8);
        return cudaSuccess;
    }

    cudaError_t count_clusters() {
        LATHE_TRY(cudaFuncSetAttribute(target_probe<>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes));
        for (unsigned blocks = 2; blocks <= most_cluster_blocks; blocks++) {
            cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
            size.val.clusterDim = {blocks, 1, 1};
            const cudaLaunchConfig_t config = {blocks, 32, static_cast<size_t>(most_shared_bytes), nullptr, &size, 1};
            if (cudaOccupancyMaxActiveClusters(&resident_clusters[blocks], target_probe<>, &config) != cudaSuccess) {
                cudaGetLastError(); // A small share of a GPU has no room for large clusters.
                resident_clusters[blocks] = 0;
            }
        }
        return cudaSuccess;
    }
#endif
};

// One for each stream, used by one host thread at a time, on the device that is current at its first call. A call
// allocates only when it needs more than any before it, so make one call of each shape before capturing a graph.
struct Context : DeviceTraits {
    explicit Context(cudaStream_t work_stream = nullptr, const DeviceTraits &known = {})
        : DeviceTraits(known), stream(work_stream) {}

    cudaStream_t stream;
    Workspace gemm_workspace;
    Workspace tickets, sum_workspace;               // apart, because kernels rely on finding them as they left them
    GemmMethod last_method = GemmMethod::automatic; // what the latest FP32 product used; `automatic` if it was empty
};

// How a kernel is launched.
struct LaunchShape {
    unsigned blocks, threads;
    size_t shared_bytes = 0;
    // The kernel calls wait_for_previous_kernel(), so it may be scheduled while that one still runs.
    bool early = false;
    unsigned cluster_blocks = 1;
};

template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), LaunchShape shape, const Context &context,
                   const Arguments &...arguments) {
    if (shape.shared_bytes > 48 * 1024)
        LATHE_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                       static_cast<int>(shape.shared_bytes)));
#ifdef __LATHE_CC__
    kernel<<<shape.blocks, shape.threads, shape.shared_bytes, context.stream>>>(arguments...);
    return cudaGetLastError();
#else
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config = {shape.blocks, shape.threads, shape.shared_bytes, context.stream, attributes, 0};
    if (shape.early && context.hopper) {
        attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
        attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (shape.cluster_blocks > 1) {
        attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
        attributes[config.numAttrs++].val.clusterDim = {shape.cluster_blocks, 1, 1};
    }
    return cudaLaunchKernelEx(&config, kernel, arguments...);
#endif
}

} // namespace lathe
