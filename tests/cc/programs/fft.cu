/* cuFFT against the definition of the transform. */
#include <complex>
#include <cufft.h>
#include <vector>

#include "check.h"

typedef std::complex<double> Complex;

static double sample(int i) {
    return (i * 37 % 23 - 11) / 8.0;
}

/* One element of the forward transform of `rows` by `columns` values. */
template <class Value>
static Complex expected_at(int rows, int columns, int row, int column, Value value) {
    Complex sum = 0;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            sum +=
                Complex(value(y, x)) * std::polar(1.0, -2 * M_PI * (1.0 * y * row / rows + 1.0 * x * column / columns));
    return sum;
}

template <class Pair>
static double distance(Pair got, Complex expected) {
    return abs(Complex(got.x, got.y) - expected);
}

/* The columns of a matrix, of which the last is left alone. */
static void strided_in_place() {
    int length = 12, width = 3;
    cufftComplex *data = managed<cufftComplex>(length * width);
    for (int i = 0; i < length * width; i++)
        data[i] = make_cuComplex(sample(i), sample(i + 5));

    cufftHandle plan;
    OK(cufftPlanMany(&plan, 1, &length, &length, width, 1, &length, width, 1, CUFFT_C2C, width - 1));
    OK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
    wait_for_kernels();
    for (int i = 0; i < length * width; i++) {
        auto value = [&](int, int x) {
            return Complex(sample(x * width + i % width), sample(x * width + i % width + 5));
        };
        bool is_transformed = i % width < width - 1;
        NEAR(distance(data[i], is_transformed ? expected_at(1, length, 0, i / width, value) : value(0, i / width)), 0,
             1e-4);
    }

    OK(cufftExecC2C(plan, data, data, CUFFT_INVERSE));
    wait_for_kernels();
    NEAR(data[4].x, length * sample(4), 1e-4);
    OK(cufftDestroy(plan));
    CHECK(cufftExecC2C(plan, data, data, CUFFT_FORWARD) == CUFFT_INVALID_PLAN);
}

static void real_there_and_back(bool is_in_place) {
    const int rows = 6, columns = 10, half = columns / 2 + 1, pitch = is_in_place ? 2 * half : columns;
    double *real = managed<double>(rows * pitch);
    cufftDoubleComplex *spectrum = is_in_place ? (cufftDoubleComplex *)real : managed<cufftDoubleComplex>(rows * half);
    auto value = [](int y, int x) { return sample(y * columns + x); };
    for (int i = 0; i < rows * columns; i++)
        real[i / columns * pitch + i % columns] = sample(i);

    cufftHandle forward, backward;
    OK(cufftPlan2d(&forward, rows, columns, CUFFT_D2Z));
    OK(cufftPlan2d(&backward, rows, columns, CUFFT_Z2D));
    OK(cufftExecD2Z(forward, real, spectrum));
    wait_for_kernels();
    for (int i = 0; i < rows * half; i++)
        NEAR(distance(spectrum[i], expected_at(rows, columns, i / half, i % half, value)), 0, 1e-10);

    OK(cufftExecZ2D(backward, spectrum, real));
    wait_for_kernels();
    for (int i = 0; i < rows * columns; i++)
        NEAR(real[i / columns * pitch + i % columns], rows * columns * sample(i), 1e-10);
}

/* Two streams transform the even and the odd elements of one array, or with one plan its two halves. */
static void on_two_streams(bool is_interleaved) {
    int length = 64, batches = 4096, stride = is_interleaved ? 2 : 1, count = length * batches;
    int offset = is_interleaved ? 1 : count;
    std::vector<cufftComplex> values(2 * count);
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < count; i++)
            values[side * offset + i * stride] = make_cuComplex(side + 1, 0);

    cufftComplex *data;
    size_t size_bytes = values.size() * sizeof *data;
    OK(cudaMalloc(&data, size_bytes));
    cufftHandle plans[2];
    cudaStream_t streams[2];
    for (int side = 0; side < 2; side++) {
        OK(cudaStreamCreate(&streams[side]));
        OK(cufftPlanMany(&plans[side], 1, &length, &length, stride, length * stride, &length, stride, length * stride,
                         CUFFT_C2C, batches));
    }

    /* The first round builds the kernels, which keeps the streams apart. */
    for (int round = 0; round < 3; round++) {
        OK(cudaMemcpy(data, values.data(), size_bytes, cudaMemcpyHostToDevice));
        for (int side = 0; side < 2; side++) {
            cufftHandle plan = plans[is_interleaved ? side : 0];
            OK(cufftSetStream(plan, streams[side]));
            OK(cufftExecC2C(plan, data + side * offset, data + side * offset, CUFFT_FORWARD));
        }

        std::vector<cufftComplex> spectra(values.size());
        OK(cudaMemcpy(spectra.data(), data, size_bytes, cudaMemcpyDeviceToHost));
        int wrong = 0;
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < count; i++)
                wrong += distance(spectra[side * offset + i * stride], i % length ? 0 : length * (side + 1)) > 1e-3;
        CHECK(wrong == 0);
    }
}

int main() {
    on_two_streams(true);
    on_two_streams(false);
    strided_in_place();
    real_there_and_back(false);
    real_there_and_back(true);
    return verdict();
}
