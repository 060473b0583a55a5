// What the test programs share: failures, device arrays, and products compared with FP64.
#pragma once

#define KAT_MBARRIER_TIMEOUT_CYCLES 20000000000LL
#include <lathe/kernels.cuh>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <vector>

inline int failures = 0;

#define EXPECT(condition, ...)                                                                                         \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            failures++;                                                                                                \
            printf("FAILED %s:%d: %s: ", __FILE__, __LINE__, #condition);                                              \
            printf(__VA_ARGS__);                                                                                       \
            printf("\n");                                                                                              \
        }                                                                                                              \
    } while (0)

#define MUST(call)                                                                                                     \
    do {                                                                                                               \
        const cudaError_t must_status = (call);                                                                        \
        EXPECT(must_status == cudaSuccess, "%s", cudaGetErrorString(must_status));                                     \
        if (must_status != cudaSuccess)                                                                                \
            exit(1);                                                                                                   \
    } while (0)

constexpr double unit = 0x1p-24;

inline int finish() {
    printf("%d failures\n", failures);
    return failures != 0;
}

template <typename T>
struct DeviceArray {
    explicit DeviceArray(size_t elements) : count(elements) { MUST(cudaMalloc(&data, count * sizeof(T))); }
    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) { write(values); }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() { cudaFree(data); }

    void write(const std::vector<T> &values) {
        MUST(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }

    std::vector<T> read() const {
        std::vector<T> values(count);
        MUST(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return values;
    }

    size_t count;
    T *data = nullptr;
};

template <typename T>
bool same_bits(const std::vector<T> &a, const std::vector<T> &b) {
    return a.size() == b.size() && memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

inline std::mt19937 generator(1);

inline int random_int(int least, int most) {
    return std::uniform_int_distribution<int>(least, most)(generator);
}

// Gives the value at (row, column).
using Values = std::function<float(int, int)>;

inline float normal(int, int) {
    static std::normal_distribution<float> distribution;
    return distribution(generator);
}

inline float positive(int, int) {
    return std::uniform_real_distribution<float>()(generator);
}

inline float small_integer(int, int) {
    return static_cast<float>(random_int(-4, 4));
}

inline Values exponents(int least, int most) {
    return [=](int, int) { return ldexpf(normal(0, 0), random_int(least, most)); };
}

// NaN lies before it, after it and between its rows, so that a stray read spoils the product and a stray write shows.
template <typename T>
struct Matrix {
    static constexpr int margin = 64;

    Matrix(int rows, int columns, int padding, int shift, const Values &value)
        : pitch(columns + padding), start(margin + shift), host(start + rows * pitch + margin, static_cast<T>(NAN)),
          device(host.size()) {
        for (int row = 0; row < rows; row++)
            for (int column = 0; column < columns; column++)
                host[index(row, column)] = static_cast<T>(value(row, column));
        device.write(host);
    }

    size_t index(int row, int column) const { return start + row * pitch + column; }
    T *data() const { return device.data + start; }

    long long pitch, start;
    std::vector<T> host;
    DeviceArray<T> device;
};

// Each entry of A * B in FP64, and the sum of its terms' magnitudes.
template <typename T>
__global__ void exact_product(lathe::Problem<T> problem, double2 *entries) {
    const long long index = blockIdx.x * 64LL + threadIdx.x, row = index / problem.n, column = index % problem.n;
    if (row >= problem.m)
        return;
    double sum = 0, magnitude = 0;
    for (int k = 0; k < problem.k; k++) {
        const double term = static_cast<double>(static_cast<float>(problem.a[row * problem.lda + k])) *
                            static_cast<float>(problem.b[k * problem.ldb + column]);
        sum += term;
        magnitude += fabs(term);
    }
    entries[index] = make_double2(sum, magnitude);
}

struct Example {
    const char *name;
    int m, n, k;
    Values a = normal, b = normal;
    float alpha = 1, beta = 0;
    int padding = 0, shift = 0; // elements added to each pitch, and to each address
};

struct Outcome {
    double relative_error; // in the Frobenius norm, over the finite entries
    long long wrong;       // entries outside their bound
    long long strays;      // changed elements outside C
    bool repeats;
};

// An example's matrices on the device, with the right answer.
template <typename T>
class Product {
  public:
    explicit Product(const Example &given)
        : example(given), a(given.m, given.k, given.padding, given.shift, given.a),
          b(given.k, given.n, given.padding, given.shift, given.b),
          c(given.m, given.n, given.padding, given.shift,
            given.beta == 0 ? [](int, int) { return NAN; } : Values(normal)),
          problem{given.m,  given.n, given.k,    given.alpha, a.data(), a.pitch,
                  b.data(), b.pitch, given.beta, c.data(),    c.pitch} {
        DeviceArray<double2> entries(1LL * given.m * given.n);
        exact_product<<<lathe::ceil_div(entries.count, 64), 64>>>(problem, entries.data);
        exact = entries.read();
    }

    template <typename Method>
    Outcome run(Method method, int runs = 2) {
        std::vector<T> result;
        bool repeats = true;
        for (int i = 0; i < runs; i++) {
            c.device.write(c.host);
            MUST(method(problem));
            const std::vector<T> latest = c.device.read();
            repeats = repeats && (i == 0 || same_bits(result, latest));
            result = latest;
        }
        Outcome outcome = judge(result);
        outcome.repeats = repeats;
        return outcome;
    }

    template <typename Method>
    Outcome expect_right(const char *method_name, Method method, int runs = 2) {
        const Outcome outcome = run(method, runs);
        EXPECT(outcome.wrong == 0 && outcome.strays == 0 && outcome.repeats,
               "%s, %s, %dx%dx%d, padding %d, shift %d: %lld wrong, %lld strays, repeats %d", method_name, example.name,
               example.m, example.n, example.k, example.padding, example.shift, outcome.wrong, outcome.strays,
               outcome.repeats);
        return outcome;
    }

    const lathe::Problem<T> &arguments() const { return problem; }

  private:
    Outcome judge(std::vector<T> result) const {
        const double output_rounding = sizeof(T) == 2 ? 0x1p-8 : 0, underflow = (example.k + 2) * 0x1p-149;
        Outcome outcome = {};
        double error_squares = 0, squares = 0;
        for (int row = 0; row < example.m; row++)
            for (int column = 0; column < example.n; column++) {
                const size_t at = c.index(row, column);
                const double2 entry = exact[1LL * row * example.n + column];
                const double old = example.beta == 0 ? 0 : example.beta * static_cast<float>(c.host[at]);
                const double wanted = example.alpha * entry.x + old, got = static_cast<float>(result[at]);
                const double bound = (2 * sqrt(example.k) + 16) * unit * (fabs(example.alpha) * entry.y + fabs(old)) +
                                     output_rounding * fabs(wanted) + underflow;
                if (std::isfinite(wanted)) {
                    outcome.wrong += !(fabs(got - wanted) <= bound);
                    error_squares += (got - wanted) * (got - wanted);
                    squares += wanted * wanted;
                } else {
                    outcome.wrong += std::isnan(wanted) ? !std::isnan(got) : got != wanted;
                }
                result[at] = c.host[at];
            }
        for (size_t at = 0; at < result.size(); at++)
            outcome.strays += memcmp(&result[at], &c.host[at], sizeof(T)) != 0;
        outcome.relative_error = squares == 0 ? sqrt(error_squares) : sqrt(error_squares / squares);
        return outcome;
    }

    Example example;
    Matrix<T> a, b, c;
    lathe::Problem<T> problem;
    std::vector<double2> exact;
};

// The public FP32 call, as a method for Product.
inline auto calling(lathe::Context &context, lathe::GemmMethod method) {
    return [&context, method](const auto &p) {
        return lathe::gemm(context, p.m, p.n, p.k, p.alpha, p.a, p.lda, p.b, p.ldb, p.beta, p.c, p.ldc, method);
    };
}

// Sizes of 1, primes, a tile and its neighbours, skinny shapes, scalars, pitches and odd addresses.
inline std::vector<Example> small_examples() {
    return {
        {"one entry", 1, 1, 1},
        {"dot product", 1, 1, 1009},
        {"outer product", 67, 131, 1},
        {"primes", 37, 53, 71},
        {"a tile", 128, 256, 64},
        {"under a tile", 127, 255, 63},
        {"over a tile", 129, 257, 65},
        {"all positive", 70, 72, 136, positive, positive},
        {"scalars", 66, 136, 40, normal, normal, -1.5f, 0.75f},
        {"aligned pitches", 33, 72, 48, normal, normal, 2, 0, 8},
        {"aligned pitches, ragged rows", 33, 67, 43, normal, normal, 1, 1, 5},
        {"odd addresses", 40, 64, 32, normal, normal, 1, -1, 0, 1},
        {"k is zero", 9, 300, 0, normal, normal, 1, 0.5f, 3},
        {"k and beta are zero", 9, 20, 0},
    };
}

// Normal values, but for `special` on a sparse lattice.
inline Values sprinkled(float special, int rows_apart, int columns_apart) {
    return [=](int row, int column) {
        return row % rows_apart == 1 && column % columns_apart == 2 ? special : normal(0, 0);
    };
}

inline std::vector<Example> non_finite_examples() {
    return {
        {"NaN in A", 70, 72, 80, sprinkled(NAN, 50, 60)},
        {"Inf in B", 70, 72, 80, normal, sprinkled(INFINITY, 500, 60), 1, 2},
        {"Inf in both", 70, 72, 75, sprinkled(-INFINITY, 30, 40), sprinkled(INFINITY, 9, 50)},
        {"Inf times zero", 70, 72, 80, sprinkled(INFINITY, 30, 500), small_integer},
    };
}
