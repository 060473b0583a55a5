// Built with --use_fast_math, under which subnormal values count as zero. They must do no other harm.
#include "testing.cuh"

using namespace lathe;

int main() {
    constexpr int side = 256;
    const auto in_some_rows = [](float tiny) {
        return [=](int row, int column) { return row % 3 == 0 || column % 5 == 0 ? tiny : 1.0f + (row + column) % 7; };
    };
    const Matrix<float> with_subnormals(side, side, 0, 0, in_some_rows(0x1p-140f));
    const Matrix<float> with_zeros(side, side, 0, 0, in_some_rows(0));
    const DeviceArray<float> c(side * side);

    Context context;
    for (const GemmMethod method : {GemmMethod::split_fp16, GemmMethod::streamed_fp16, GemmMethod::hybrid_fp16}) {
        const auto square = [&](const Matrix<float> &x, GemmMethod with) {
            MUST(cudaMemset(c.data, 0xff, c.count * sizeof(float)));
            MUST(gemm(context, side, side, side, 1, x.data(), side, x.data(), side, 0, c.data, side, with));
            return c.read();
        };
        const std::vector<float> wanted = square(with_zeros, GemmMethod::simt), got = square(with_subnormals, method);

        int wrong = 0;
        for (size_t i = 0; i < got.size(); i++)
            wrong += !(fabsf(got[i] - wanted[i]) < 0x1p-120f);
        EXPECT(wrong == 0, "method %d: %d wrong", static_cast<int>(method), wrong);
    }
    return finish();
}
