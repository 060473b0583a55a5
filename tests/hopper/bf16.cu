// The BF16 product, at every tile width.
#include "testing.cuh"

using namespace lathe;
using bf16::Value;

static void expect_right(Context &context, const Example &example, int runs = 2) {
    Product<Value> product(example);
    product.expect_right(
        "bf16",
        [&](const Problem<Value> &p) {
            return gemm(context, p.m, p.n, p.k, p.alpha, p.a, p.lda, p.b, p.ldb, p.beta, p.c, p.ldc);
        },
        runs);
    using namespace bf16;
    for (const auto shape : {run_with_shape<Shape<64, 1>>, run_with_shape<Shape<128, 2>>, run_with_shape<Shape<192, 2>>,
                             run_with_shape<Shape<256, 2>>})
        product.expect_right("bf16, one shape", [&](const Problem<Value> &problem) {
            return run_product(context, problem, [&](Context &ready, Problem<Value> aligned) {
                LATHE_TRY(align_operands(ready, aligned));
                return shape(ready, aligned, true);
            });
        });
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
    expect_right(context, {"thin edges apart", 2049, 2056, 2001, normal, normal, 1, 1}, 5);
    expect_right(context, {"a last round apart", 4352, 1024, 1024});
    for (int i = 0; i < 30; i++) {
        const int step = i % 3 ? 8 : 1;
        expect_right(context, {"random shape", random_int(1, 700), random_int(1, 90) * step, random_int(1, 150) * step,
                               normal, normal, normal(0, 0), i % 2 * 0.5f, random_int(0, 2) * step, i % 5 == 0});
    }
    return finish();
}
