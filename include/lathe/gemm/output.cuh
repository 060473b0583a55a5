// From an entry of A * B to an entry of C: the scalars, the old value, the bias and the activation.
#pragma once

#include "problem.cuh"

#include <math.h>

namespace lathe {

__host__ __device__ inline bool is_zero(float scalar) {
    return scalar == 0;
}

__host__ __device__ inline bool is_zero(float2 scalar) {
    return scalar.x == 0 && scalar.y == 0;
}

__host__ __device__ inline bool is_one(float scalar) {
    return scalar == 1;
}

__host__ __device__ inline bool is_one(float2 scalar) {
    return scalar.x == 1 && scalar.y == 0;
}

// scalar * pair + sum, where a pair is two real neighbours or one complex value.
__device__ __forceinline__ float2 multiply_add(float scalar, float2 pair, float2 sum) {
    return make_float2(fmaf(scalar, pair.x, sum.x), fmaf(scalar, pair.y, sum.y));
}

__device__ __forceinline__ float2 multiply_add(float2 scalar, float2 pair, float2 sum) {
    // A real scalar must not turn an infinite part into NaN by way of 0 * Inf.
    if (scalar.y != 0)
        sum = make_float2(fmaf(-scalar.y, pair.y, sum.x), fmaf(scalar.y, pair.x, sum.y));
    return multiply_add(scalar.x, pair, sum);
}

__device__ __forceinline__ float activate(Activation activation, float x) {
    if (activation == Activation::relu)
        return x < 0 ? 0 : x;
    if (activation == Activation::gelu) // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which does not cancel.
        return __fdividef(x, 1 + __expf(-x * fmaf(0.0713548163f, x * x, 1.59576912f)));
    return x;
}

// The choice is made once, outside the loops.
template <int Count>
__device__ __forceinline__ void activate_all(Activation activation, float (&values)[Count]) {
    if (activation == Activation::relu) {
#pragma unroll
        for (float &value : values)
            value = activate(Activation::relu, value);
    } else if (activation == Activation::gelu) {
#pragma unroll
        for (float &value : values)
            value = activate(Activation::gelu, value);
    }
}

// One C of the batch, as a matrix of real numbers. Without `Fused`, the code for a bias and an activation is left out.
template <typename T, bool Fused = true>
struct Output {
    using Real = std::conditional_t<is_complex<T>, float, T>;

    Real *c;
    const Real *addend, *bias;
    long long pitch, addend_pitch;
    int rows, columns;
    typename Problem<T>::Scalar alpha, beta;
    Activation activation;

    __device__ __forceinline__ Output(const Problem<T> &problem, int batch)
        : c(reinterpret_cast<Real *>(problem.c + batch * problem.stride_c)),
          addend(reinterpret_cast<const Real *>(problem.addend + batch * problem.stride_addend)), bias(nullptr),
          pitch(problem.ldc * reals<T>), addend_pitch(problem.ld_addend * reals<T>), rows(problem.m),
          columns(problem.n * reals<T>), alpha(problem.alpha), beta(problem.beta), activation(Activation::none) {
        if (problem.device_alpha)
            alpha = *problem.device_alpha;
        if (problem.device_beta)
            beta = *problem.device_beta;

        if constexpr (Fused && !is_complex<T>) {
            activation = problem.activation;
            if (problem.bias)
                bias = problem.bias + batch * problem.stride_bias;
        }
    }

    // Whether four neighbours, from a column divisible by 4, can be read and written at once.
    __device__ __forceinline__ bool takes_fours() const {
        constexpr size_t bytes = 4 * sizeof(Real);
        return is_aligned(c, bytes) && is_aligned(addend, bytes) && is_aligned(bias, bytes) &&
               (pitch | addend_pitch) % 4 == 0;
    }

    // As in BLAS, a term whose scalar is zero is left out, even if it is NaN.
    __device__ __forceinline__ float2 times_alpha(float2 product) const {
        return is_zero(alpha) ? make_float2(0, 0) : multiply_add(alpha, product, make_float2(0, 0));
    }

    // Stores the first `count` (1 or 2) of a pair of neighbours, leaving out those beyond the edges of C.
    __device__ __forceinline__ void store_pair(int row, int column, float2 product, int count = 2) const {
        if (row >= rows || column >= columns)
            return;
        const bool has_second = count == 2 && column + 1 < columns;
        const auto read = [&](const Real *from) {
            return make_float2(static_cast<float>(from[0]), has_second ? static_cast<float>(from[1]) : 0.0f);
        };

        float2 result = times_alpha(product);
        if (!is_zero(beta))
            result = multiply_add(beta, read(addend + row * addend_pitch + column), result);
        if (bias)
            result = multiply_add(1.0f, read(bias + column), result);

        Real *to = c + row * pitch + column;
        to[0] = static_cast<Real>(activate(activation, result.x));
        if (has_second)
            to[1] = static_cast<Real>(activate(activation, result.y));
    }

    __device__ __forceinline__ void store_one(int row, int column, float product) const {
        static_assert(!is_complex<T>, "the two parts of a complex value are stored together");
        store_pair(row, column, make_float2(product, 0), 1);
    }

    // The same for four neighbours in FP32, the first in a column divisible by 4.
    __device__ __forceinline__ void store_four(int row, int column, float4 product) const {
        float2 front = make_float2(product.x, product.y), back = make_float2(product.z, product.w);
        const bool is_plain = !bias && activation == Activation::none;
        if (!is_plain || !takes_fours() || row >= rows || column + 3 >= columns) {
#pragma unroll 1
            for (int i = 0; i < 4; i += 2)
                store_pair(row, column + i, i ? back : front);
            return;
        }

        front = times_alpha(front);
        back = times_alpha(back);
        if (!is_zero(beta)) {
            const float4 old = *reinterpret_cast<const float4 *>(addend + row * addend_pitch + column);
            front = multiply_add(beta, make_float2(old.x, old.y), front);
            back = multiply_add(beta, make_float2(old.z, old.w), back);
        }
        *reinterpret_cast<float4 *>(c + row * pitch + column) = make_float4(front.x, front.y, back.x, back.y);
    }
};

} // namespace lathe
