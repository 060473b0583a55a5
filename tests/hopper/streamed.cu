// The two products that split an operand as they read it: at every width, with either operand as the wide one, and
// with their tiles dealt out in every way.
#include "random_deal.cuh"

using namespace lathe;

static void expect_right(Context &context, const char *name, Limits limits, int count) {
    limits.is_aligned = true;
    MUST(context.prepare());
    for (int i = 0; i < count; i++) {
        RandomProduct<float> product(limits);
        const auto expect_choice_right = [&](auto choice, auto run_choice) {
            product.expect_right(name, [&](const Problem<float> &problem) {
                MUST(run_product(context, problem, [&](Context &ready, const Problem<float> &checked) {
                    return run_choice(ready, checked, choice);
                }));
            });
        };

        for (const bool is_b_wide : {false, true}) {
            for (const int width : {32, 64, 128}) {
                const hopper::Tiling tiling = streamed::tiling_of(context, product.problem, width, is_b_wide);
                const hopper::Deal deal = draw_deal(context, tiling, product.problem, is_b_wide);
                expect_choice_right(streamed::Choice{width, is_b_wide, deal}, streamed::run_choice<>);
            }

            const hopper::Tiling tiling = hybrid::tiling_of(context, product.problem, is_b_wide);
            const hopper::Deal deal = draw_deal(context, tiling, product.problem, is_b_wide);
            expect_choice_right(hybrid::choice_with(context, product.problem, is_b_wide, deal), hybrid::run_choice<>);
        }
    }
}

static void test_ranges(Context &context) {
    const auto with = [](const Values &a, const Values &b) { return Limits{8, 200, 1000, true, false, a, b}; };
    expect_right(context, "NaN", with(sprinkled(NAN, 50, 60), normal), 4);
    expect_right(context, "Inf", with(sprinkled(-INFINITY, 30, 400), sprinkled(INFINITY, 90, 500)), 4);
    expect_right(context, "Inf times zero", with(sprinkled(INFINITY, 30, 500), small_integer), 3);
    expect_right(context, "subnormal A", with(exponents(-140, -130), exponents(100, 110)), 3);
    expect_right(context, "subnormal B", with(exponents(100, 110), exponents(-149, -140)), 3);
    expect_right(context, "subnormal C", with(exponents(-70, -68), exponents(-70, -68)), 3);
    expect_right(context, "huge A", with(exponents(120, 125), exponents(-20, -15)), 3);
    expect_right(context, "huge C", with(exponents(55, 57), exponents(55, 57)), 3);
    const Values growing = [](int row, int column) { return ldexpf(normal(0, 0), (row + column) / 40 - 20); };
    const Values late = [](int row, int column) { return row < 70 || column < 70 ? 0 : normal(0, 0); };
    const Values up = [](int row, int column) { return ldexpf(normal(0, 0), (row + column) % 2 ? 20 : -20); };
    expect_right(context, "growing", with(growing, growing), 4);
    expect_right(context, "zeros first", with(late, late), 4);
    expect_right(context, "opposed scales", with(up, up), 4);
    expect_right(context, "wide", with(exponents(-40, 40), exponents(-40, 40)), 3);
}

int main() {
    Context context;
    expect_right(context, "random", {1, 400, 1500}, 40);
    expect_right(context, "long K", {4, 100, 40000}, 5);
    expect_right(context, "rounds of tiles", {1200, 1700, 1200}, 1);
    test_ranges(context);

    Product<float> whole({"integers", 300, 500, 700, small_integer, small_integer});
    EXPECT(whole.run([&](const Problem<float> &p) {
                    return run_product(context, p, streamed::run<>);
                }).relative_error == 0,
           "integers are exact");
    Product<float> few({"integers, in the shortest runs", 48, 512, 1024, small_integer, small_integer});
    EXPECT(few.run([&](const Problem<float> &p) { return run_product(context, p, streamed::run<>); }).relative_error ==
               0,
           "giving the bias back leaves exact sums alone");
    Product<float>({"odd pitch", 8, 8, 9}).run([&](const Problem<float> &p) {
        EXPECT(run_product(context, p, streamed::run<>) == cudaErrorNotSupported, "rows that TMA cannot read");
        return cudaSuccess;
    });
    return finish();
}
