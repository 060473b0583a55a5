// The half of the preloaded library that is in CUDA: the header's own products, behind one C function.
#include "../product.h"
#include "device_memory.cuh"

#include <lathe/gemm/tensor_cores.cuh>

namespace lathe {
namespace blas {

// What is known of one CUDA context.
struct Device {
    DeviceTraits traits;
    std::unique_ptr<DeviceMemory> memory; // null if the kernels cannot run here
};

static void prepare_device(Device &device, const BlasBudget &budget) {
    if (device.traits.prepare() != cudaSuccess || !device.traits.hopper)
        return;
    auto memory = std::make_unique<DeviceMemory>(hopper::ticket_bytes(device.traits));
    if (memory->create_pool(budget.workspace_bytes) == cudaSuccess)
        device.memory = std::move(memory);
}

// Contexts are told apart by their id, which changes when a device is reset.
static const Device *current_device(const BlasBudget &budget) {
    static const auto get_context_id = [] {
        void *function = nullptr;
        cudaGetDriverEntryPointByVersion("cuCtxGetId", &function, 12000, cudaEnableDefault, nullptr);
        return reinterpret_cast<decltype(&cuCtxGetId)>(function);
    }();
    unsigned long long id;
    if (!get_context_id || get_context_id(nullptr, &id) != CUDA_SUCCESS)
        return nullptr;

    static std::mutex lock;
    static auto &devices = *new std::map<unsigned long long, Device>;
    const std::lock_guard<std::mutex> guard(lock);
    const auto [entry, is_new] = devices.try_emplace(id);
    if (is_new)
        prepare_device(entry->second, budget);
    return entry->second.memory ? &entry->second : nullptr;
}

// A column-major D is the row-major product of B and A.
template <typename T>
static Problem<T> problem_of(const BlasProduct &product) {
    using Scalar = typename Problem<T>::Scalar;
    Problem<T> problem = {static_cast<int>(product.n), static_cast<int>(product.m), static_cast<int>(product.k)};
    problem.batches = static_cast<int>(product.batches);
    problem.op_a = static_cast<Op>(product.b.op);
    problem.op_b = static_cast<Op>(product.a.op);
    problem.activation = static_cast<Activation>(product.activation);

    const auto take = [](const BlasMatrix &matrix, auto *&data, long long &pitch, long long &stride) {
        data = static_cast<T *>(const_cast<void *>(matrix.data));
        pitch = matrix.pitch;
        stride = matrix.stride;
    };
    take(product.b, problem.a, problem.lda, problem.stride_a);
    take(product.a, problem.b, problem.ldb, problem.stride_b);
    take(product.c, problem.addend, problem.ld_addend, problem.stride_addend);
    take(product.d, problem.c, problem.ldc, problem.stride_c);
    problem.bias = static_cast<const T *>(product.bias.data);
    problem.stride_bias = product.bias.stride;

    if (product.has_device_scalars) {
        problem.device_alpha = static_cast<const Scalar *>(product.alpha);
        problem.device_beta = static_cast<const Scalar *>(product.beta);
    } else {
        memcpy(&problem.alpha, product.alpha, sizeof(Scalar));
        memcpy(&problem.beta, product.beta, sizeof(Scalar));
    }
    return problem;
}

template <typename T>
static Verdict multiply(const Device &device, const BlasProduct &product, const BlasBudget &budget) {
    const Problem<T> problem = problem_of<T>(product);
    const auto stream = static_cast<cudaStream_t>(product.stream);
    Context context(stream, device.traits);
    if (product.multiprocessors > 0)
        context.multiprocessors = std::clamp(product.multiprocessors, hopper::pair_blocks, context.multiprocessors);

    tensor_cores::Choice choice = tensor_cores::choose(context, problem);
    if (choice.microseconds >= budget.microseconds)
        return PASSED_SLOWER;
    if (choice.workspace_bytes > device.memory->most_bytes)
        choice = tensor_cores::choose(context, problem, device.memory->most_bytes);

    // A method that needs less memory may still beat cuBLAS.
    Scratch scratch;
    while (true) {
        if (choice.microseconds >= budget.microseconds)
            return PASSED_WORKSPACE;
        const cudaError_t status = device.memory->take(stream, choice.workspace_bytes, scratch);
        if (status == cudaSuccess)
            break;
        if (status != cudaErrorMemoryAllocation)
            return PASSED_ARGUMENTS; // such as a stream that is gone
        choice = tensor_cores::choose(context, problem, choice.workspace_bytes - 1);
    }

    context.gemm_workspace.borrow(scratch.workspace, choice.workspace_bytes);
    context.tickets.borrow(scratch.tickets, device.memory->ticket_bytes);

    const cudaError_t status = tensor_cores::run(context, problem, choice.method);
    DeviceMemory::give_back(stream, scratch);
    if (status == cudaSuccess)
        return TAKEN;
    const bool has_launched = context.last_method != GemmMethod::automatic;
    return has_launched ? LAUNCH_FAILED : PASSED_ARGUMENTS;
}

} // namespace blas
} // namespace lathe

extern "C" __attribute__((visibility("default"))) Verdict lathe_blas_multiply_2(const BlasProduct *product,
                                                                                const BlasBudget *budget) {
    using namespace lathe::blas;

    // Allocating would otherwise be an error while any thread of the program captures a graph.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (cudaThreadExchangeStreamCaptureMode(&mode) != cudaSuccess)
        return PASSED_NO_KERNELS;

    Verdict verdict = PASSED_NO_KERNELS;
    try {
        if (const Device *device = current_device(*budget))
            verdict = product->is_complex ? multiply<float2>(*device, *product, *budget)
                                          : multiply<float>(*device, *product, *budget);
    } catch (const std::bad_alloc &) {
        verdict = PASSED_WORKSPACE;
    }

    cudaThreadExchangeStreamCaptureMode(&mode);
    return verdict;
}
