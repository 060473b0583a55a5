// Products with random sizes, transposes, pitches, batches, scalars and epilogues, each checked against FP64.
#pragma once

#include "testing.cuh"

#include <algorithm>
#include <string>

// What a drawn product may use.
struct Limits {
    int least_side, most_side, most_k;
    bool is_aligned = false; // every row starts on a 16-byte boundary
    bool has_epilogues = true;
    Values a = normal, b = normal;
};

inline bool one_in(int count) {
    return random_int(1, count) == 1;
}

// A batch of matrices with NaN all round each row, so that a stray read spoils the product and a stray write shows.
template <typename T>
struct Batch {
    using Real = std::conditional_t<lathe::is_complex<T>, float, T>;
    static constexpr int reals = lathe::reals<T>, margin = 64, step = 16 / sizeof(T);

    static long long padded(long long size, bool is_aligned) {
        return is_aligned ? lathe::round_up(size, step) + step * random_int(0, 1) : size + random_int(0, 3);
    }

    Batch(int matrices, int rows, int columns, bool is_aligned, const Values &value)
        : pitch(padded(columns, is_aligned)), stride(matrices > 1 ? padded(rows * pitch, is_aligned) : 0),
          start(margin + (is_aligned ? 0 : random_int(0, 3))),
          host((start + (matrices - 1) * stride + rows * pitch + margin) * reals, static_cast<Real>(NAN)),
          device(host.size()) {
        for (int matrix = 0; matrix < matrices; matrix++)
            for (int row = 0; row < rows; row++)
                for (int column = 0; column < columns * reals; column++)
                    host[index(matrix, row, column)] = static_cast<Real>(value(row, column));
        device.write(host);
    }

    // Of a real number.
    size_t index(int matrix, int row, int column) const {
        return (start + matrix * stride + row * pitch) * reals + column;
    }
    T *data() const { return reinterpret_cast<T *>(device.data) + start; }

    long long pitch, stride, start;
    std::vector<Real> host;
    DeviceArray<Real> device;
};

// A complex number in FP64, with the sum of the magnitudes of the terms that made it.
struct Exact {
    double real, imaginary, magnitude;
};

__device__ inline Exact exact_of(float2 value, lathe::Op op = lathe::Op::none) {
    const double imaginary = op == lathe::Op::conjugate_transpose ? -value.y : value.y;
    return {value.x, imaginary, fabs(static_cast<double>(value.x)) + fabs(imaginary)};
}

template <typename Real>
__device__ Exact exact_of(Real value, lathe::Op = lathe::Op::none) {
    return exact_of(make_float2(static_cast<float>(value), 0));
}

template <typename T>
__device__ void add_product(Exact &sum, Exact x, Exact y) {
    sum.real += x.real * y.real;
    if (lathe::is_complex<T>) {
        sum.real -= x.imaginary * y.imaginary;
        sum.imaginary += x.real * y.imaginary + x.imaginary * y.real;
    }
    sum.magnitude += x.magnitude * y.magnitude;
}

template <typename T>
__global__ void exact_entries(lathe::Problem<T> p, Exact *entries) {
    const long long index = blockIdx.x * 64LL + threadIdx.x;
    const long long batch = index / p.n / p.m, row = index / p.n % p.m, column = index % p.n;
    if (batch >= p.batches)
        return;

    const T *a = p.a + batch * p.stride_a, *b = p.b + batch * p.stride_b;
    Exact product = {}, entry = {};
    for (int k = 0; k < p.k; k++)
        add_product<T>(product, exact_of(p.op_a == lathe::Op::none ? a[row * p.lda + k] : a[k * p.lda + row], p.op_a),
                       exact_of(p.op_b == lathe::Op::none ? b[k * p.ldb + column] : b[column * p.ldb + k], p.op_b));

    const Exact alpha = exact_of(p.alpha), beta = exact_of(p.beta);
    const T *old =
        p.addend ? p.addend + batch * p.stride_addend + row * p.ld_addend : p.c + batch * p.stride_c + row * p.ldc;
    if (alpha.magnitude != 0)
        add_product<T>(entry, alpha, product);
    if (beta.magnitude != 0)
        add_product<T>(entry, beta, exact_of(old[column]));
    if (p.bias)
        add_product<T>(entry, {1, 0, 1}, exact_of(p.bias[batch * p.stride_bias + column]));

    const double x = entry.real;
    if (p.activation == lathe::Activation::relu && x < 0)
        entry.real = 0;
    if (p.activation == lathe::Activation::gelu)
        entry.real = 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
    entries[index] = entry;
}

template <typename T>
class RandomProduct {
  public:
    using Scalar = typename lathe::Problem<T>::Scalar;

    explicit RandomProduct(const Limits &limits)
        : problem(draw_shape(limits)), is_aligned(limits.is_aligned || one_in(2)),
          a(operand(problem.op_a, problem.m, problem.k, limits.a)),
          b(operand(problem.op_b, problem.k, problem.n, limits.b)),
          c(problem.batches, problem.m, problem.n, one_in(2) || is_aligned,
            lathe::is_zero(problem.beta) ? [](int, int) { return NAN; } : Values(normal)),
          addend(problem.batches, problem.m, problem.n, is_aligned, normal),
          bias(one_in(2) ? problem.batches : 1, 1, problem.n, is_aligned, normal),
          scalars(std::vector<Scalar>{problem.alpha, problem.beta}) {
        problem.a = a.data(), problem.lda = a.pitch, problem.stride_a = a.stride;
        problem.b = b.data(), problem.ldb = b.pitch, problem.stride_b = b.stride;
        problem.c = c.data(), problem.ldc = c.pitch, problem.stride_c = c.stride;
        if (limits.has_epilogues)
            draw_epilogue();

        DeviceArray<Exact> entries(1LL * problem.batches * problem.m * problem.n);
        exact_entries<<<lathe::ceil_div(entries.count, 64), 64>>>(problem, entries.data);
        exact = entries.read();

        if (one_in(3)) {
            problem.device_alpha = scalars.data, problem.device_beta = scalars.data + 1;
            problem.alpha = problem.beta = Scalar{NAN};
        }
    }

    // Gives C as `method`, which takes the problem, leaves it.
    template <typename Method>
    auto run(Method method) {
        c.device.write(c.host);
        MUST(cudaDeviceSynchronize());
        method(problem);
        MUST(cudaDeviceSynchronize());
        return c.device.read();
    }

    template <typename Method>
    Outcome expect_right(const char *name, Method method) {
        const auto result = run(method);
        Outcome outcome = judge(result);
        outcome.repeats = same_bits(result, run(method));
        EXPECT(outcome.wrong == 0 && outcome.strays == 0 && outcome.repeats,
               "%s, %s: %lld wrong, %lld strays, repeats %d", name, describe().c_str(), outcome.wrong, outcome.strays,
               outcome.repeats);
        return outcome;
    }

    Outcome judge(std::vector<typename Batch<T>::Real> result) const {
        constexpr int reals = lathe::reals<T>;
        const double output_rounding = sizeof(T) == 2 ? 0x1p-8 : 0, underflow = (problem.k + 2) * 0x1p-147;
        Outcome outcome = {};
        double error_squares = 0, squares = 0;
        for (size_t i = 0; i < exact.size() * reals; i++) {
            const size_t line = i / reals / problem.n,
                         at = c.index(line / problem.m, line % problem.m, i % (problem.n * reals));
            const Exact &entry = exact[i / reals];
            const double wanted = i % reals ? entry.imaginary : entry.real, got = static_cast<float>(result[at]);
            const double bound =
                (2 * sqrt(problem.k) + 16) * unit * entry.magnitude + output_rounding * fabs(wanted) + underflow;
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
            outcome.strays += memcmp(&result[at], &c.host[at], sizeof result[at]) != 0;
        outcome.relative_error = squares == 0 ? sqrt(error_squares) : sqrt(error_squares / squares);
        return outcome;
    }

    std::string describe() const {
        char text[200];
        snprintf(text, sizeof text,
                 "%zu bytes, %c%c %dx%dx%d, %d batches, aligned %d, bias %d, activation %d, addend %d", sizeof(T),
                 "NTC"[static_cast<int>(problem.op_a)], "NTC"[static_cast<int>(problem.op_b)], problem.m, problem.n,
                 problem.k, problem.batches, is_aligned, problem.bias != nullptr, static_cast<int>(problem.activation),
                 problem.addend != nullptr);
        return text;
    }

    lathe::Problem<T> problem;

  private:
    static Scalar draw_scalar(int zero_one_in) {
        if (one_in(zero_one_in))
            return {};
        if constexpr (lathe::is_complex<T>)
            return make_float2(normal(0, 0), one_in(2) ? normal(0, 0) : 0);
        else
            return one_in(2) ? normal(0, 0) : 1;
    }

    // Small sizes are as likely as large ones, and whole tiles are common.
    static int draw_size(int least, int most) {
        const int size = static_cast<int>(least * pow(1.0 * most / least, sqrt(positive(0, 0))));
        return one_in(3) ? lathe::round_up(size, size > 128 ? 128 : 8) : size;
    }

    static lathe::Problem<T> draw_shape(const Limits &limits) {
        lathe::Problem<T> drawn = {draw_size(limits.least_side, limits.most_side),
                                   draw_size(limits.least_side, limits.most_side),
                                   draw_size(limits.least_side, limits.most_k), draw_scalar(16)};
        drawn.beta = draw_scalar(2);
        drawn.op_a = one_in(2) ? lathe::Op::none : static_cast<lathe::Op>(random_int(1, 2));
        drawn.op_b = one_in(2) ? lathe::Op::none : static_cast<lathe::Op>(random_int(1, 2));
        drawn.batches = one_in(3) ? random_int(2, 5) : 1;
        return drawn;
    }

    Batch<T> operand(lathe::Op op, int rows, int columns, const Values &value) const {
        if (op != lathe::Op::none)
            std::swap(rows, columns);
        return Batch<T>(one_in(4) ? 1 : problem.batches, rows, columns, is_aligned, value);
    }

    void draw_epilogue() {
        if (one_in(4))
            problem.addend = addend.data(), problem.ld_addend = addend.pitch, problem.stride_addend = addend.stride;
        if (lathe::is_complex<T>)
            return;
        if (one_in(3))
            problem.bias = bias.data(), problem.stride_bias = bias.stride;
        if (one_in(3))
            problem.activation = static_cast<lathe::Activation>(random_int(1, 2));
    }

    const bool is_aligned;
    Batch<T> a, b, c, addend, bias;
    DeviceArray<Scalar> scalars;
    std::vector<Exact> exact;
};
