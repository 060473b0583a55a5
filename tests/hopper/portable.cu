// The product on the ordinary cores, and the sum. This runs on any device, through nvcc or `lathe cc`.
#include "random_product.cuh"

using namespace lathe;

template <typename S>
static void test_shape(Context &context, Product<float> &product, const char *name) {
    for (const bool share : {false, true})
        product.expect_right(name, [&](const Problem<float> &problem) {
            return run_product(context, problem, [=](Context &ready, const Problem<float> &checked) {
                return simt::run_with_shape<S>(ready, checked, share);
            });
        });
}

static void test_products(Context &context, bool every_shape) {
    std::vector<Example> examples = small_examples();
    for (const Example &example : non_finite_examples())
        examples.push_back(example);
    for (const Example &example : examples) {
        Product<float> product(example);
        product.expect_right("simt", calling(context, GemmMethod::simt));
        if (!every_shape)
            continue;
        test_shape<simt::Large>(context, product, "large tiles");
        test_shape<simt::Medium>(context, product, "medium tiles");
        test_shape<simt::Small>(context, product, "small tiles");
    }
}

template <typename T>
static void test_random_arguments(Context &context, int count) {
    for (int i = 0; i < count; i++)
        RandomProduct<T>({1, 90, 150}).expect_right("simt", [&](const Problem<T> &problem) {
            MUST(gemm(context, problem, GemmMethod::simt));
        });
}

static void test_the_judge(Context &context) {
    Product<float> product({"faulty", 20, 24, 32, normal, normal, 1, 0, 4});
    const auto changed = [&](int more_rows, int more_columns, int more_k) {
        return product.run([&](Problem<float> problem) {
            problem.m += more_rows, problem.n += more_columns, problem.k += more_k;
            return calling(context, GemmMethod::simt)(problem);
        });
    };
    EXPECT(changed(0, 0, -1).wrong > 400, "a skipped step of K");
    EXPECT(changed(-1, 0, 0).wrong == 24, "an unwritten row");
    const Outcome stray = product.run([](const Problem<float> &problem) { return cudaMemset(problem.c - 1, 0, 4); });
    EXPECT(stray.strays == 1, "a write before C");
}

static void test_arguments(Context &context) {
    DeviceArray<float> array(std::vector<float>(16, 3));
    float *x = array.data;
    EXPECT(gemm(context, -1, 2, 2, 1, x, 2, x, 2, 0, x, 2) == cudaErrorInvalidValue, "a negative size");
    EXPECT(gemm(context, 2, 2, 2, 1, x, 1, x, 2, 0, x, 2) == cudaErrorInvalidValue, "a short lda");
    EXPECT(gemm(context, 2, 2, 2, 1, x, 2, x, 2, 0, x, 1) == cudaErrorInvalidValue, "a short ldc");
    EXPECT(gemm(context, 2, 2, 2, 1, nullptr, 2, x, 2, 0, x, 2) == cudaErrorInvalidValue, "no A");
    EXPECT(sum(context, x, 4, nullptr) == cudaErrorInvalidValue, "no result");
    MUST(gemm(context, 0, 2, 2, 1, x, 2, x, 2, 0, nullptr, 2));
    MUST(gemm(context, 2, 2, 2, 0, nullptr, 2, nullptr, 2, 2, x, 2));
    EXPECT(array.read()[3] == 6 && array.read()[4] == 3, "with alpha zero, C is only scaled");
    if (!context.hopper)
        EXPECT(gemm(context, 2, 2, 2, 1, x, 2, x, 2, 0, x + 8, 2, GemmMethod::split_fp16) == cudaErrorNotSupported,
               "the split product without Hopper");
}

static float sum_of(Context &context, const std::vector<float> &values, int shift = 0) {
    std::vector<float> fenced(values.size() + 64 + shift + 64, NAN);
    std::copy(values.begin(), values.end(), fenced.begin() + 64 + shift);
    const DeviceArray<float> input(fenced), result(std::vector<float>{12345});
    MUST(sum(context, input.data + 64 + shift, values.size(), result.data));
    return result.read()[0];
}

static std::vector<float> make_values(size_t count, const Values &value) {
    std::vector<float> values(count);
    for (float &each : values)
        each = value(0, 0);
    return values;
}

static void test_sums(Context &context) {
    const size_t batch = reduce::batch_values, round = batch * reduce::most_blocks;
    for (const size_t count :
         std::vector<size_t>{0, 1, 3, 1009, batch - 1, batch, batch + 1, 100003, round + batch + 5}) {
        // No value is zero and no sum is rounded, so one dropped or doubled value shows.
        const auto whole =
            make_values(count, [](int, int) { return random_int(1, 4) * (random_int(0, 1) * 2.0f - 1); });
        double exact = 0;
        for (const float value : whole)
            exact += value;
        EXPECT(sum_of(context, whole) == exact, "%zu integers", count);

        const auto reals = make_values(count, positive);
        exact = 0;
        for (const float value : reals)
            exact += value;
        const float got = sum_of(context, reals);
        EXPECT(fabs(got - exact) <= (count > batch ? 1.5 : 6) * unit * exact, "%zu reals: %.9g for %.9g", count, got,
               exact);
        EXPECT(sum_of(context, reals, 1 + count % 3) == got, "%zu reals at an odd address", count);
    }
    std::vector<float> values(20000, 0x1p-149f);
    EXPECT(sum_of(context, values) == 20000 * 0x1p-149f, "subnormals");
    values[9] = INFINITY;
    EXPECT(sum_of(context, values) == INFINITY, "Inf");
    values[19999] = -INFINITY;
    EXPECT(std::isnan(sum_of(context, values)), "Inf - Inf");
    memset(&values[19999], 0xff, sizeof(float));
    EXPECT(std::isnan(sum_of(context, values)), "NaN");
}

int main(int argc, char **argv) {
    Context context;
    const bool every_shape = argc > 1 && strcmp(argv[1], "--every-shape") == 0;
    test_products(context, every_shape);
    if (every_shape) {
        test_random_arguments<float>(context, 40);
        test_random_arguments<float2>(context, 20);
    }
    test_the_judge(context);
    test_arguments(context);
    test_sums(context);
    return finish();
}
