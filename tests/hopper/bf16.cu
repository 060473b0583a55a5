// The BF16 product, at every tile width.
#include "random_product.cuh"

using namespace lathe;
using bf16::Value;

// Runs choice number `index` of tile shapes, whether or not it is the fastest.
static cudaError_t run_choice(Context &context, const Problem<Value> &problem, size_t index) {
    return run_product(context, problem, [=](Context &ready, const Problem<Value> &checked) {
        const bf16::Choice choice = bf16::choices(ready, checked).at(index);
        return choice.run(ready, checked, choice.deal);
    });
}

constexpr size_t choice_count = std::tuple_size<decltype(bf16::choices(Context(), {}))>::value;

static void test_random_arguments(Context &context, const Limits &limits, int count) {
    for (int i = 0; i < count; i++) {
        RandomProduct<Value> product(limits);
        for (size_t index = 0; index < choice_count; index++)
            product.expect_right("bf16",
                                 [&](const Problem<Value> &problem) { MUST(run_choice(context, problem, index)); });
    }
}

static void expect_right(Context &context, const Example &example, int runs = 2) {
    Product<Value> product(example);
    product.expect_right(
        "bf16",
        [&](const Problem<Value> &p) {
            return gemm(context, p.m, p.n, p.k, p.alpha, p.a, p.lda, p.b, p.ldb, p.beta, p.c, p.ldc);
        },
        runs);
    for (size_t index = 0; index < choice_count; index++)
        product.expect_right("bf16, one shape", [&](const Problem<Value> &p) { return run_choice(context, p, index); });
}

int main() {
    Context context;
    for (const Example &example : small_examples())
        expect_right(context, example);
    for (const Example &example : non_finite_examples())
        expect_right(context, example);
    expect_right(context, {"subnormal A", 150, 144, 304, exponents(-132, -127), exponents(100, 110)});
    expect_right(context, {"rounds of tiles", 2200, 2304, 520}, 20);
    expect_right(context, {"fewer steps than boxes", 2200, 2304, 72, normal, normal, 2, 1});
    expect_right(context, {"rounds of unaligned tiles", 2049, 2305, 321});
    expect_right(context, {"thin edges", 2049, 2056, 2001, normal, normal, 1, 1}, 5);
    expect_right(context, {"a last round in parts", 4352, 1024, 1024});
    for (int i = 0; i < 30; i++) {
        const int step = i % 3 ? 8 : 1;
        expect_right(context, {"random shape", random_int(1, 700), random_int(1, 90) * step, random_int(1, 150) * step,
                               normal, normal, normal(0, 0), i % 2 * 0.5f, random_int(0, 2) * step, i % 5 == 0});
    }
    test_random_arguments(context, {1, 500, 2000}, 40);
    test_random_arguments(context, {4, 200, 30000}, 5);
    return finish();
}
