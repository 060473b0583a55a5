// Runs under the preloaded library. For each shape on its input, prints the time and the error of cuBLAS, of cuBLASLt
// and of Lathe, and whether Lathe ran it. The library leaves BF16 to cuBLAS, so that is timed through the header.
#include "measure.cuh"

#include <lathe/gemm/bf16_choice.cuh>

#include <dlfcn.h>

template <typename Function>
static Function *original(const char *name) {
    Dl_info cublas;
    dladdr(reinterpret_cast<void *>(cublasCreate), &cublas);
    return reinterpret_cast<Function *>(dlsym(dlopen(cublas.dli_fname, RTLD_LAZY), name));
}

struct Contenders {
    cublasHandle_t handle;
    cublasLtHandle_t lt_handle;
    lathe::Context context;
    uint64_t (*calls_taken)();
};

template <typename T>
static void measure(Bench &bench, Contenders &with, const Shape &shape) {
    const lathe::Problem<T> problem = bench.make_problem<T>(shape);
    std::function<void()> ours = through_cublas(cublasGemmStridedBatchedEx, with.handle, problem);
    if constexpr (sizeof(T) == 2)
        ours = [&] { MUST(lathe::run_product(with.context, problem, lathe::bf16::run<>)); };

    const uint64_t taken_before = with.calls_taken();
    const bool is_long = 1.0 * shape.m * shape.n * shape.k * shape.batches > 1e11;
    const std::vector<Figures> figures = bench.compare(
        problem,
        {through_cublas(original<GemmFunction>("cublasGemmStridedBatchedEx"), with.handle, problem),
         through_cublas_lt(original<decltype(cublasLtMatmul)>("cublasLtMatmul"), with.lt_handle, problem), ours},
        is_long ? 5 : 11);

    for (const Figures &each : figures)
        printf("%.2f %.3e ", each.microseconds, each.error);
    printf("%d\n", sizeof(T) == 2 || with.calls_taken() > taken_before);
}

int main() {
    Contenders with;
    with.calls_taken = reinterpret_cast<uint64_t (*)()>(dlsym(RTLD_DEFAULT, "lathe_blas_calls_taken"));
    MUST(with.calls_taken == nullptr);
    MUST(cublasCreate(&with.handle));
    MUST(cublasLtCreate(&with.lt_handle));

    Bench bench;
    for (Shape shape; shape.read();) {
        if (strncmp(shape.type, "f32", 3) == 0)
            measure<float>(bench, with, shape);
        else if (strcmp(shape.type, "c32") == 0)
            measure<float2>(bench, with, shape);
        else
            measure<__nv_bfloat16>(bench, with, shape);
    }
}
