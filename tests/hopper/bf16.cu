// The BF16 product, at every tile width, on C and on its transpose, and with its tiles dealt out in every way.
#include "random_deal.cuh"

using namespace lathe;
using bf16::Value;

// Calls check(method) for a random share of the ways to run the problem, whether or not they are the fastest.
template <typename Check>
static void for_some_choices(Context &context, const Problem<Value> &problem, int one_in_so_many, Check check) {
    MUST(context.prepare());
    bf16::for_each_choice(context, problem, [&](const bf16::Choice &choice) {
        if (!one_in(one_in_so_many))
            return;
        const hopper::Deal deal = draw_deal(context, choice.tiling, problem, choice.is_transposed);
        check([&](const Problem<Value> &given) {
            return run_product(context, given, [&](Context &ready, const Problem<Value> &checked) {
                return choice.run(ready, checked, choice.is_transposed, deal);
            });
        });
    });
}

static void test_random_arguments(Context &context, const Limits &limits, int count) {
    for (int i = 0; i < count; i++) {
        RandomProduct<Value> product(limits);
        for_some_choices(context, product.problem, 2, [&](auto method) {
            product.expect_right("bf16", [&](const Problem<Value> &problem) { MUST(method(problem)); });
        });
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
    if (example.k == 0)
        return;
    for_some_choices(context, product.arguments(), 3,
                     [&](auto method) { product.expect_right("bf16, one way", method); });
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
    test_random_arguments(context, {8, 500, 2000, true, false}, 60); // Only a plain, aligned C takes transposed tiles.
    test_random_arguments(context, {4, 200, 30000}, 5);
    return finish();
}
