// The split FP32 product: edges, the range guard, and its error beside cuBLAS's.
#include "random_product.cuh"

#include <cublas_v2.h>

using namespace lathe;

static Repairs expect_right(Context &context, const Example &example, int runs = 2) {
    Product<float>(example).expect_right("split", calling(context, GemmMethod::split_fp16), runs);
    Repairs repairs;
    MUST(last_repairs(context, repairs));
    return repairs;
}

static void test_shapes(Context &context) {
    for (const Example &example : small_examples())
        expect_right(context, example);
    expect_right(context, {"several rounds of tiles", 2049, 2177, 193}, 20);
    expect_right(context, {"lines too long for registers", 130, 70, 16411});
    for (int i = 0; i < 40; i++) {
        Product<float> product({"random shape", random_int(1, 700), random_int(1, 700), random_int(1, 1500), normal,
                                normal, normal(0, 0), i % 2 * 0.5f, random_int(0, 4), random_int(0, 3)});
        product.expect_right("split", calling(context, GemmMethod::split_fp16));
        product.expect_right("simt", calling(context, GemmMethod::simt));
    }
    Product<float> whole({"integers", 300, 500, 700, small_integer, small_integer});
    EXPECT(whole.run(calling(context, GemmMethod::split_fp16)).relative_error == 0, "integers are exact");
}

static void test_random_arguments(Context &context) {
    const auto expect_right = [&](const char *name, const Limits &limits, int count) {
        for (int i = 0; i < count; i++) {
            RandomProduct<float> product(limits);
            for (const GemmMethod method : {GemmMethod::split_fp16, GemmMethod::simt, GemmMethod::automatic})
                product.expect_right(name,
                                     [&](const Problem<float> &problem) { MUST(gemm(context, problem, method)); });
        }
    };
    expect_right("random", {1, 500, 1500}, 50);
    expect_right("long K", {4, 200, 30000}, 4);
    expect_right("NaN and Inf", {8, 300, 3000, false, false, sprinkled(NAN, 50, 600), sprinkled(INFINITY, 900, 70)}, 8);
    expect_right("wide", {8, 400, 2000, false, true, exponents(-40, 40), exponents(-40, 40)}, 8);
}

static void test_range_guard(Context &context) {
    for (const Example &example : non_finite_examples())
        EXPECT(expect_right(context, example).entries > 0, "%s", example.name);
    EXPECT(expect_right(context, {"ordinary", 300, 300, 512}).entries == 0, "ordinary data needs no repair");
    expect_right(context, {"subnormal A", 150, 140, 300, exponents(-140, -130), exponents(100, 110)});
    expect_right(context, {"subnormal B", 150, 140, 300, exponents(100, 110), exponents(-149, -140)});
    expect_right(context, {"subnormal C", 150, 140, 300, exponents(-70, -68), exponents(-70, -68)});
    expect_right(context, {"huge A", 150, 140, 300, exponents(120, 125), exponents(-20, -15)});
    expect_right(context, {"zero rows", 150, 140, 300, [](int row, int) { return row % 3 ? normal(0, 0) : 0; }});

    const Repairs few = expect_right(context, {"wide", 500, 500, 1024, exponents(-40, 40), exponents(-40, 40), 2, 1});
    printf("repaired: %llu of 250000 entries\n", few.entries);
    EXPECT(few.entries < 500 * 500 / 50 && few.tiles == 0, "%llu entries, %llu tiles", few.entries, few.tiles);

    // The large values of A meet the small ones of B, so what the split drops is all that matters.
    const Values a = [](int, int k) { return ldexpf(normal(0, 0), k % 2 ? 20 : -20); };
    const Values b = [](int k, int) { return ldexpf(normal(0, 0), k % 2 ? -20 : 20); };
    const Repairs all = expect_right(context, {"opposed scales", 256, 380, 301, a, b, 2, 1, 1});
    EXPECT(all.entries == 256 * 380 && all.tiles == 6, "%llu entries, %llu tiles", all.entries, all.tiles);

    // One FP32 sum of all these terms would err several times as much.
    const Values even_a = [](int, int k) { return ldexpf(positive(0, 0), k % 2 ? 20 : -20); };
    const Values even_b = [](int k, int) { return ldexpf(positive(0, 0), k % 2 ? -20 : 20); };
    Product<float> long_sums({"opposed scales, long sums", 1408, 1536, 8192, even_a, even_b});
    for (const GemmMethod method : {GemmMethod::split_fp16, GemmMethod::streamed_fp16}) {
        const double error = long_sums.run(calling(context, method), 1).relative_error;
        EXPECT(error < 3e-7, "repaired tiles err by %.3g", error);
    }
}

static void test_error_beside_cublas(Context &context) {
    cublasHandle_t handle;
    MUST(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown);
    const auto cublas = [&](const Problem<float> &p) {
        const cublasStatus_t status = cublasSgemm_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, p.n, p.m, p.k, &p.alpha, p.b,
                                                     p.ldb, p.a, p.lda, &p.beta, p.c, p.ldc);
        return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
    };
    const std::pair<const char *, Values> kinds[] = {
        {"normal", normal}, {"positive", positive}, {"wide", exponents(-15, 15)}};
    const int shapes[][2] = {{256, 256}, {1024, 256}, {512, 512}, {1024, 1024}, {1024, 4096}};
    for (const auto &[name, values] : kinds)
        for (const auto &[side, k] : shapes) {
            Product<float> product({name, side, side, k, values, values});
            const double ours = product.expect_right("split", calling(context, GemmMethod::split_fp16)).relative_error;
            const double theirs = product.run(cublas, 1).relative_error;
            printf("error: %s %dx%dx%d split %.3g cublas %.3g\n", name, side, side, k, ours, theirs);
            // For a small C, cuBLAS cuts K into short sums. The preloaded library leaves such products to it.
            EXPECT(ours <= (side < 1024 ? fmax(theirs, 2.5 * unit) : theirs), "%s, %dx%dx%d", name, side, side, k);
        }
    cublasDestroy(handle);
}

static void test_choice(Context &context) {
    Product<float>({"small", 128, 128, 128}).expect_right("automatic", calling(context, GemmMethod::automatic));
    EXPECT(context.last_method == GemmMethod::simt, "a small product stays on the ordinary cores");
    Product<float>({"large", 3072, 4096, 512}).expect_right("automatic", calling(context, GemmMethod::automatic));
    EXPECT(context.last_method == GemmMethod::split_fp16, "a large product is split");
    Product<float>({"flat", 64, 2048, 4096}).expect_right("automatic", calling(context, GemmMethod::automatic));
    EXPECT(context.last_method == GemmMethod::streamed_fp16, "a flat product is split as it is read");
    Product<float>({"tall", 16384, 256, 512}).expect_right("automatic", calling(context, GemmMethod::automatic));
    EXPECT(context.last_method == GemmMethod::hybrid_fp16, "a tall product has only its small operand split first");

    Context cramped;
    cramped.gemm_workspace.borrow(nullptr, 0);
    Product<float>({"large", 1408, 1536, 1536}).expect_right("cramped", calling(cramped, GemmMethod::automatic));
    EXPECT(cramped.last_method == GemmMethod::streamed_fp16, "without room for copies of A and B");
}

int main() {
    Context context;
    test_shapes(context);
    test_random_arguments(context);
    test_range_guard(context);
    test_error_beside_cublas(context);
    test_choice(context);
    return finish();
}
