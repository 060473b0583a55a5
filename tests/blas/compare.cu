// Runs under the preloaded library. Seeded random calls go through it and straight to cuBLAS, and both must be right.
#include "../hopper/random_product.cuh"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>

#include <atomic>
#include <thread>

using lathe::Activation;
using lathe::is_complex;
using lathe::Problem;

static uint64_t calls_taken() {
    static const auto count = reinterpret_cast<uint64_t (*)()>(dlsym(RTLD_DEFAULT, "lathe_blas_calls_taken"));
    return count ? count() : 0;
}

// cuBLAS's own function, or the one that a program gets.
template <typename Function>
static Function *pick(bool is_original, Function *linked, const char *name) {
    Dl_info cublas;
    dladdr(reinterpret_cast<void *>(cublasCreate), &cublas);
    return is_original ? reinterpret_cast<Function *>(dlsym(dlopen(cublas.dli_fname, RTLD_LAZY), name)) : linked;
}

using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,
                              const void *, cudaDataType, int, const void *, cudaDataType, int, const void *, void *,
                              cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
#define PICK(name) pick(is_original, name, #name)

struct Caller {
    Caller() {
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        cublasCreate(&handle);
        cublasSetStream(handle, stream);
        cublasLtCreate(&lt_handle);
    }

    // cuBLAS is column-major, so B and A change places. `form` chooses among the entry points that can state the call.
    template <typename T>
    cublasStatus_t gemm(const Problem<T> &p, int form, bool is_original = false) const {
        cublasSetPointerMode(handle, p.device_alpha ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
        const T *alpha = p.device_alpha ? p.device_alpha : &p.alpha, *beta = p.device_beta ? p.device_beta : &p.beta;
        const auto op_a = static_cast<cublasOperation_t>(p.op_a), op_b = static_cast<cublasOperation_t>(p.op_b);
        const cudaDataType type = is_complex<T> ? CUDA_C_32F : CUDA_R_32F;

        const auto plain = [&](auto *function) {
            return function(handle, op_b, op_a, p.n, p.m, p.k, alpha, p.b, p.ldb, p.a, p.lda, beta, p.c, p.ldc);
        };
        const auto typed = [&](auto *function, auto... more) {
            return function(handle, op_b, op_a, p.n, p.m, p.k, alpha, p.b, type, p.ldb, p.a, type, p.lda, beta, p.c,
                            type, p.ldc, more...);
        };
        const auto strided = [&](auto *function) {
            return function(handle, op_b, op_a, p.n, p.m, p.k, alpha, p.b, p.ldb, p.stride_b, p.a, p.lda, p.stride_a,
                            beta, p.c, p.ldc, p.stride_c, p.batches);
        };

        form = p.batches == 1 ? form % 6 : 4 + form % 2;
        if (form == 3)
            return typed(pick<GemmEx>(is_original, cublasGemmEx, "cublasGemmEx"), CUBLAS_COMPUTE_32F,
                         CUBLAS_GEMM_DEFAULT_TENSOR_OP);
        if (form == 5)
            return PICK(cublasGemmStridedBatchedEx_64)(handle, op_b, op_a, p.n, p.m, p.k, alpha, p.b, type, p.ldb,
                                                       p.stride_b, p.a, type, p.lda, p.stride_a, beta, p.c, type, p.ldc,
                                                       p.stride_c, p.batches, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
        if constexpr (is_complex<T>) {
            if (form < 2)
                return form ? plain(PICK(cublasCgemm_v2_64)) : plain(PICK(cublasCgemm_v2));
            return form == 2 ? typed(PICK(cublasCgemmEx)) : strided(PICK(cublasCgemmStridedBatched));
        } else {
            if (form < 2)
                return form ? plain(PICK(cublasSgemm_v2_64)) : plain(PICK(cublasSgemm_v2));
            return form == 2 ? typed(PICK(cublasSgemmEx)) : strided(PICK(cublasSgemmStridedBatched));
        }
    }

    // With `in_row_order` the matrices are described as they are; otherwise as their column-major transposes.
    template <typename T>
    cublasStatus_t matmul(const Problem<T> &p, bool in_row_order, bool is_original) const {
        const cudaDataType type = is_complex<T> ? CUDA_C_32F : CUDA_R_32F;
        const auto layout = [&](lathe::Op op, int rows, int columns, long long pitch, long long stride) {
            if ((op != lathe::Op::none) == in_row_order)
                std::swap(rows, columns);
            const cublasLtOrder_t order = in_row_order ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL;
            cublasLtMatrixLayout_t made = nullptr;
            if (cublasLtMatrixLayoutCreate(&made, type, rows, columns, pitch) != CUBLAS_STATUS_SUCCESS)
                return cublasLtMatrixLayout_t{};
            cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order);
            cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &p.batches, sizeof p.batches);
            cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
            return made;
        };
        auto first = std::tuple(p.a, layout(p.op_a, p.m, p.k, p.lda, p.stride_a), p.op_a);
        auto second = std::tuple(p.b, layout(p.op_b, p.k, p.n, p.ldb, p.stride_b), p.op_b);
        if (!in_row_order)
            std::swap(first, second);
        const auto d = layout(lathe::Op::none, p.m, p.n, p.ldc, p.stride_c);
        const auto c = p.addend ? layout(lathe::Op::none, p.m, p.n, p.ld_addend, p.stride_addend) : d;

        cublasLtMatmulDesc_t operation;
        cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, type);
        const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
            cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
        };
        const int activations[] = {0, CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_GELU};
        const int epilogue = activations[static_cast<int>(p.activation)] | (p.bias ? CUBLASLT_EPILOGUE_BIAS : 0);
        set(CUBLASLT_MATMUL_DESC_TRANSA, std::get<2>(first));
        set(CUBLASLT_MATMUL_DESC_TRANSB, std::get<2>(second));
        set(CUBLASLT_MATMUL_DESC_POINTER_MODE,
            p.device_alpha ? CUBLASLT_POINTER_MODE_DEVICE : CUBLASLT_POINTER_MODE_HOST);
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue ? epilogue : CUBLASLT_EPILOGUE_DEFAULT);
        set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
        set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, p.stride_bias);
        return PICK(cublasLtMatmul)(lt_handle, operation, p.device_alpha ? p.device_alpha : &p.alpha,
                                    std::get<0>(first), std::get<1>(first), std::get<0>(second), std::get<1>(second),
                                    p.device_beta ? p.device_beta : &p.beta, p.addend ? p.addend : p.c, c, p.c, d,
                                    nullptr, nullptr, 0, stream);
    }

    cudaStream_t stream;
    cublasHandle_t handle;
    cublasLtHandle_t lt_handle;
};

// `call` takes the problem and whether to go straight to cuBLAS.
template <typename T, typename Call>
static void compare(RandomProduct<T> &product, const char *name, Call call) {
    cublasStatus_t our_status, their_status;
    const uint64_t taken_before = calls_taken();
    const Outcome ours = product.judge(product.run([&](const Problem<T> &p) { our_status = call(p, false); }));
    const bool was_taken = calls_taken() > taken_before;
    const Outcome theirs = product.judge(product.run([&](const Problem<T> &p) { their_status = call(p, true); }));

    // cuBLASLt has no kernel for some valid calls that Lathe can run.
    const bool lathe_does_more = was_taken && their_status == CUBLAS_STATUS_NOT_SUPPORTED;
    const std::string text = std::string(name) + ", " + product.describe();
    EXPECT(our_status == their_status || lathe_does_more, "%s: status %d for %d", text.c_str(), our_status,
           their_status);
    if (!was_taken)
        return;

    EXPECT(ours.wrong == 0 && ours.strays == 0, "%s: %lld wrong, %lld strays", text.c_str(), ours.wrong, ours.strays);
    if (their_status != CUBLAS_STATUS_SUCCESS)
        return;
    EXPECT(theirs.relative_error < 1e-3, "%s: cuBLAS computes something else", text.c_str());
    // Where beta * C is nearly all of the result, both errors are under one rounding, and either may be the larger.
    EXPECT(ours.relative_error <= fmax(1.05 * theirs.relative_error, unit), "%s: error %.3g for %.3g", text.c_str(),
           ours.relative_error, theirs.relative_error);
}

template <typename T>
static void test_random_calls(const Caller &caller, int count) {
    const uint64_t taken_before = calls_taken();
    for (int i = 0; i < count; i++) {
        RandomProduct<T> plain({400, 1300, 2000, false, false});
        compare(plain, "gemm", [&](const Problem<T> &p, bool is_original) { return caller.gemm(p, i, is_original); });

        RandomProduct<T> fused({400, 1300, 2000});
        const bool in_row_order = i % 2 && !fused.problem.bias && fused.problem.activation == Activation::none;
        compare(fused, "matmul",
                [&](const Problem<T> &p, bool is_original) { return caller.matmul(p, in_row_order, is_original); });
    }
    printf("took %d of %d random calls\n", static_cast<int>(calls_taken() - taken_before), 2 * count);
    EXPECT(calls_taken() - taken_before >= count / 2u, "too few calls were taken to show anything");
}

static void test_bad_input(const Caller &caller) {
    RandomProduct<float> product({900, 1000, 1000, true, false});
    const std::function<void(Problem<float> &)> faults[] = {
        [](auto &p) { p.m = -1; },       [](auto &p) { p.k = -1; },
        [](auto &p) { p.n = 0; },        [](auto &p) { p.lda = 3; },
        [](auto &p) { p.ldb = 0; },      [](auto &p) { p.ldc = p.n - 1; },
        [](auto &p) { p.batches = -1; }, [](auto &p) { p.op_a = static_cast<lathe::Op>(7); }};
    for (const auto &fault : faults) {
        Problem<float> p = product.problem;
        fault(p);
        for (int form = 0; form < 6; form++)
            EXPECT(caller.gemm(p, form) == caller.gemm(p, form, true), "fault %td, form %d", &fault - faults, form);
        if (p.m > 0 && p.n > 0 && p.k > 0) // cuBLASLt's sizes are unsigned, and it does not survive huge ones.
            EXPECT(caller.matmul(p, false, false) == caller.matmul(p, false, true), "fault %td", &fault - faults);
    }
}

// Products that need panels, partial sums or both, with a beta of zero.
struct Repeatable {
    Repeatable(int m, int n, int k)
        : a(1, m, k, true, normal), b(1, k, n, true, normal),
          c(1ull * m * n), problem{m, n, k, 1, a.data(), a.pitch, b.data(), b.pitch, 0, c.data, n} {}

    void clear() const { MUST(cudaMemset(c.data, 0xff, c.count * sizeof(float))); }

    Batch<float> a, b;
    DeviceArray<float> c;
    Problem<float> problem;
    std::vector<float> wanted;
};

static void test_graphs(const Caller &caller, const std::vector<Repeatable *> &products) {
    cudaGraph_t graph, clone;
    cudaGraphExec_t runnable;
    const uint64_t taken_before = calls_taken();
    MUST(cudaStreamBeginCapture(caller.stream, cudaStreamCaptureModeGlobal));
    for (const Repeatable *product : products)
        caller.gemm(product->problem, 0);
    MUST(cudaStreamEndCapture(caller.stream, &graph));
    EXPECT(calls_taken() - taken_before == products.size(), "captured calls are taken");

    MUST(cudaGraphClone(&clone, graph));
    MUST(cudaGraphDestroy(graph));
    MUST(cudaGraphInstantiate(&runnable, clone));
    MUST(cudaGraphDestroy(clone));
    for (int replay = 0; replay < 2; replay++) {
        for (Repeatable *product : products) {
            caller.gemm(product->problem, 0);
            MUST(cudaDeviceSynchronize());
            product->wanted = product->c.read();
            product->clear();
        }
        MUST(cudaDeviceSynchronize());
        MUST(cudaGraphLaunch(runnable, caller.stream));
        MUST(cudaDeviceSynchronize());
        for (const Repeatable *product : products)
            EXPECT(same_bits(product->c.read(), product->wanted), "replay %d, m = %d", replay, product->problem.m);
    }
    MUST(cudaGraphExecDestroy(runnable));
}

static void test_threads(const std::vector<Repeatable *> &products) {
    std::vector<std::thread> threads;
    std::atomic<int> differences{0};
    const uint64_t taken_before = calls_taken();
    for (const Repeatable *product : products)
        threads.emplace_back([&differences, product] {
            const Caller own;
            std::vector<float> result(product->c.count);
            for (int round = 0; round < 5; round++) {
                for (int i = 0; i < 20; i++)
                    own.gemm(product->problem, i);
                cudaMemcpyAsync(result.data(), product->c.data, result.size() * sizeof(float), cudaMemcpyDeviceToHost,
                                own.stream);
                differences += cudaStreamSynchronize(own.stream) != cudaSuccess || !same_bits(result, product->wanted);
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    EXPECT(differences == 0 && calls_taken() - taken_before == 100 * products.size(), "%d results differ",
           differences.load());
}

static void test_streams_and_graphs(const Caller &caller) {
    Repeatable flat(64, 4096, 2048), deep(256, 256, 16384), tall(8192, 256, 768), square(2048, 4096, 1024),
        ragged(1536, 1536, 2048);

    // These are the very first calls, so all set-up happens in a capture.
    test_graphs(caller, {&flat, &deep, &tall, &square, &ragged});
    test_threads({&flat, &deep, &tall, &square, &ragged});
}

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string part = argc > 1 ? argv[1] : "";
    if (part == "streams") {
        test_streams_and_graphs(Caller());
    } else if (part == "bad-input") {
        test_bad_input(Caller());
    } else if (part == "real") {
        test_random_calls<float>(Caller(), 30);
    } else if (part == "complex") {
        test_random_calls<float2>(Caller(), 14);
    } else {
        EXPECT(part == "reset", "there is no part '%s'", part.c_str());
        test_random_calls<float>(Caller(), 6);
        MUST(cudaDeviceReset());
        test_random_calls<float>(Caller(), 6);
    }
    return finish();
}
