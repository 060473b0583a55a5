// Checks C = A·B on the device against FP64, with bounds that follow from FP32's rounding error u = 2^-24.
//
// Entries are compared one by one: all of them up to 1024³, and those of some rows above that. There the whole matrix
// is also checked at quadratic cost, by comparing C·x with A·(B·x) for two random vectors of ±1, and for one of all
// ones, in which a bias cannot cancel. Each test asks "is it within the bound?", so that NaN fails.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "../device_array.cuh"

namespace gemm_check {

constexpr double U = 1.0 / (1 << 24);
constexpr double MOST_PRODUCTS = 1 << 30; // for comparing entries
constexpr int THREADS = 128, MOST_BLOCKS = 1024;

// Strides let a caller describe an operand that is stored transposed.
template <typename T>
struct Operand {
    const T *data;
    size_t rows, columns, row_stride, column_stride;

    __device__ double at(size_t row, size_t column) const {
        return float(data[row * row_stride + column * column_stride]);
    }
};

template <typename T>
Operand<T> row_major(const T *data, size_t rows, size_t columns) {
    return {data, rows, columns, columns, 1};
}

template <typename T>
Operand<T> column_major(const T *data, size_t rows, size_t columns) {
    return {data, rows, columns, 1, rows};
}

struct Tolerance {
    bool exact;             // the inputs are small integers, so that no sum is rounded
    double output_rounding; // 0 for FP32, and 2^-8 for BF16
};

struct EntryTally {
    double error_squares, value_squares;
    size_t wrong, first_row, first_column;
    double first_found, first_expected;
};

template <typename In, typename Out>
__global__ void compare_entries(Operand<In> a, Operand<In> b, Operand<Out> c, size_t rows, double of_magnitude,
                                double of_value, EntryTally *tallies) {
    size_t thread = blockIdx.x * size_t(THREADS) + threadIdx.x;
    EntryTally tally = {};

    for (size_t entry = thread; entry < rows * c.columns; entry += gridDim.x * size_t(THREADS)) {
        size_t row = rows > 1 ? entry / c.columns * (c.rows - 1) / (rows - 1) : 0, column = entry % c.columns;
        double expected = 0, magnitude = 0, found = c.at(row, column);
        for (size_t k = 0; k < a.columns; k++) {
            double product = a.at(row, k) * b.at(k, column);
            expected += product;
            magnitude += fabs(product);
        }

        double error = fabs(found - expected), underflow = a.columns * 1.5e-45;
        bool is_right = isnan(expected) ? isnan(found) : found == expected;
        if (isfinite(expected)) {
            is_right = error <= of_magnitude * magnitude + of_value * fabs(expected) + underflow;
            tally.error_squares += error * error;
            tally.value_squares += expected * expected;
        }

        if (!is_right && tally.wrong++ == 0) {
            tally.first_row = row;
            tally.first_column = column;
            tally.first_found = found;
            tally.first_expected = expected;
        }
    }

    tallies[thread] = tally;
}

// Five vectors side by side: a matrix X times each of the first three, |X| times the fourth, and X² times the last.
enum { SIGNS_1, SIGNS_2, ONES, MAGNITUDE, SQUARES, PROBES };
struct Probe {
    double of[PROBES];
};

template <typename T>
__global__ void multiply_probes(Operand<T> matrix, const Probe *in, Probe *out) {
    __shared__ double sums[PROBES][THREADS];
    for (size_t row = blockIdx.x; row < matrix.rows; row += gridDim.x) {
        Probe sum = {};
        for (size_t column = threadIdx.x; column < matrix.columns; column += THREADS) {
            double x = matrix.at(row, column), factors[PROBES] = {x, x, x, fabs(x), x * x};
            for (int p = 0; p < PROBES; p++)
                sum.of[p] += factors[p] * in[column].of[p];
        }

        for (int p = 0; p < PROBES; p++)
            sums[p][threadIdx.x] = sum.of[p];
        __syncthreads();

        if (threadIdx.x < PROBES) {
            double total = 0;
            for (int t = 0; t < THREADS; t++)
                total += sums[threadIdx.x][t];
            out[row].of[threadIdx.x] = total;
        }
        __syncthreads();
    }
}

static char message[512];

template <typename In, typename Out>
const char *check_entries(Operand<In> a, Operand<In> b, Operand<Out> c, size_t rows, Tolerance tolerance, char *note) {
    // Errors grow like a random walk. That is tested up to K = 16384; above it the worst case is allowed.
    double K = a.columns, of_magnitude = tolerance.exact ? 0 : (K <= 16384 ? 2 * sqrt(K) + 16 : K + 16) * U;
    size_t entries = rows * c.columns, blocks = std::min<size_t>((entries + THREADS - 1) / THREADS, MOST_BLOCKS);
    DeviceArray<EntryTally> on_device(blocks * THREADS);
    std::vector<EntryTally> tallies;
    if (!on_device.data)
        return "the device has no memory left for the check";
    compare_entries<<<blocks, THREADS>>>(a, b, c, rows, of_magnitude, tolerance.output_rounding, on_device.data);
    if (const char *problem = on_device.read(tallies))
        return problem;

    double error_squares = 0, value_squares = 0;
    size_t wrong = 0;
    const EntryTally *first = nullptr;
    for (const EntryTally &tally : tallies) {
        error_squares += tally.error_squares;
        value_squares += tally.value_squares;
        wrong += tally.wrong;
        if (!first && tally.wrong)
            first = &tally;
    }

    if (first) {
        snprintf(message, sizeof message, "%zu of %zu entries compared are wrong; C[%zu][%zu] is %.9g, not %.9g", wrong,
                 entries, first->first_row, first->first_column, first->first_found, first->first_expected);
        return message;
    }

    double error = value_squares > 0 ? sqrt(error_squares / value_squares) : 0;
    double bound = (sqrt(K) + 8) * U + tolerance.output_rounding;
    snprintf(note, 256, "relative error %.2e", error);
    snprintf(message, sizeof message, "the relative error of C is %.2e, and the bound is %.2e", error, bound);
    return entries < 1024 || error <= bound ? nullptr : message;
}

template <typename In, typename Out>
const char *check_probes(Operand<In> a, Operand<In> b, Operand<Out> c, Tolerance tolerance) {
    unsigned long long state = 1;
    auto sign = [&] { return (state = state * 6364136223846793005 + 1442695040888963407) >> 63 ? 1.0 : -1.0; };
    std::vector<Probe> start(c.columns), expected, found;
    for (Probe &probe : start)
        probe = {{sign(), sign(), 1, 1, 1}};

    DeviceArray<Probe> x(start), bx(b.rows), abx(a.rows), cx(c.rows);
    if (!x.data || !bx.data || !abx.data || !cx.data)
        return "the device has no memory left for the check";

    multiply_probes<<<MOST_BLOCKS, THREADS>>>(b, x.data, bx.data);
    multiply_probes<<<MOST_BLOCKS, THREADS>>>(a, bx.data, abx.data);
    multiply_probes<<<MOST_BLOCKS, THREADS>>>(c, x.data, cx.data);

    if (const char *problem = abx.read(expected))
        return problem;
    if (const char *problem = cx.read(found))
        return problem;

    double growth = tolerance.exact ? 0 : (sqrt(double(a.columns)) + 8) * U;
    for (size_t row = 0; row < c.rows; row++) {
        const double *want = expected[row].of, *have = found[row].of;
        if (!std::isfinite(want[MAGNITUDE]))
            continue; // an input is NaN or infinite, and only entries can tell what is right
        // A row that happens to cancel keeps the rounding errors of one of the usual size.
        double norm = sqrt(std::max(have[SQUARES], want[SQUARES]));
        double of_signs = 4 * (growth + tolerance.output_rounding) * norm;
        double bounds[] = {of_signs, of_signs, growth * want[MAGNITUDE] + tolerance.output_rounding * have[MAGNITUDE]};

        for (int p = SIGNS_1; p <= ONES; p++)
            if (!(fabs(have[p] - want[p]) <= bounds[p] && std::isfinite(norm))) {
                snprintf(message, sizeof message, "row %zu of C is wrong: its sum%s is %.9g, not %.9g ± %.3g", row,
                         p == ONES ? "" : " under random signs", have[p], want[p], bounds[p]);
                return message;
            }
    }
    return nullptr;
}

// Returns null, or what is wrong. `note` gets the relative error in the Frobenius norm.
template <typename In, typename Out>
const char *check(Operand<In> a, Operand<In> b, Operand<Out> c, Tolerance tolerance, char *note) {
    bool is_thin = std::min({c.rows, c.columns, a.columns}) <= 64;
    size_t affordable = std::max(2.0, MOST_PRODUCTS / c.columns / a.columns);
    size_t rows = is_thin ? c.rows : std::min(c.rows, affordable);
    const char *problem = check_entries(a, b, c, rows, tolerance, note);
    return problem || rows == c.rows ? problem : check_probes(a, b, c, tolerance);
}

} // namespace gemm_check
