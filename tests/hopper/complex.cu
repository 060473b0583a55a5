// The complex product, on the tensor cores and on the ordinary ones.
#include "random_product.cuh"

using namespace lathe;

static void expect_right(Context &context, const char *name, const Limits &limits, int count) {
    for (int i = 0; i < count; i++) {
        RandomProduct<float2> product(limits);
        for (const GemmMethod method : {GemmMethod::split_fp16, GemmMethod::simt, GemmMethod::automatic})
            product.expect_right(name, [&](const Problem<float2> &problem) { MUST(gemm(context, problem, method)); });
    }
}

int main() {
    Context context;
    expect_right(context, "random", {1, 400, 1000}, 40);
    expect_right(context, "long K", {4, 100, 20000}, 4);
    expect_right(context, "NaN", {8, 200, 300, false, true, sprinkled(NAN, 50, 60), sprinkled(NAN, 90, 70)}, 8);
    expect_right(context, "wide", {8, 300, 600, false, true, exponents(-40, 40), exponents(-40, 40)}, 8);
    return finish();
}
