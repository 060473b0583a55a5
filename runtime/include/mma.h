/* Warp matrix operations in ordinary arithmetic. CUDA leaves a fragment's layout open, but programs count on that of a
 * 16 by 16 accumulator, so it is the hardware's: in each tile of 8 by 8, a lane has two neighbours in one row. The lane
 * also holds those whole rows of A and columns of B, so a product needs no exchange between lanes. */
#pragma once

#include "cuda_bf16.h"

namespace nvcuda {
namespace wmma {
struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
namespace precision {
struct tf32;
}

enum layout_t { mem_row_major, mem_col_major };

template <class T>
struct __stored {
    typedef T type;
};
template <>
struct __stored<precision::tf32> {
    typedef float type;
};

template <class A, class B>
struct __same {
    enum { value = false };
};
template <class A>
struct __same<A, A> {
    enum { value = true };
};

template <class Use, int m, int n, int k, class T, class Layout = void>
struct fragment {
    typedef typename __stored<T>::type element_type, storage_element_type;
    enum { __is_a = __same<Use, matrix_a>::value, __is_b = __same<Use, matrix_b>::value };
    enum { __rows = m / 8, __columns = n / 4 }; /* of the accumulator, that a lane has a part of */
    enum { num_elements = (__is_b ? k : __rows) * (__is_a ? k : __columns), num_storage_elements = num_elements };
    element_type x[num_elements];

    /* Which of the lane's rows and columns an accumulator's element i is in. */
    static __LATHE_DEVICE int __own_row(int i) { return i / 2 % __rows; }
    static __LATHE_DEVICE int __own_column(int i) { return i / (2 * __rows) * 2 + i % 2; }

    /* Where this lane's element i is in a matrix. */
    static __LATHE_DEVICE size_t __offset(int i, unsigned stride, bool by_rows) {
        unsigned lane = __lathe_lane_id();
        int own_row = __is_a ? i / k : __own_row(i), own_column = __is_b ? i / k : __own_column(i);
        size_t row = __is_b ? i % k : own_row * 8 + lane / 4;
        size_t column = __is_a ? i % k : own_column / 2 * 8 + lane % 4 * 2 + own_column % 2;
        return by_rows ? row * stride + column : column * stride + row;
    }
};

template <class Fragment, class Value>
__LATHE_DEVICE void fill_fragment(Fragment &f, const Value &value) {
#pragma unroll
    for (auto &element : f.x)
        element = (typename Fragment::element_type)value;
}

template <class Use, int m, int n, int k, class T, class Layout>
__LATHE_DEVICE void
load_matrix_sync(fragment<Use, m, n, k, T, Layout> &f, const typename __stored<T>::type *matrix, unsigned stride,
                 layout_t layout = __same<Layout, col_major>::value ? mem_col_major : mem_row_major) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < f.num_elements; i++)
        f.x[i] = matrix[f.__offset(i, stride, layout == mem_row_major)];
    __syncwarp();
}

template <int m, int n, int k, class T>
__LATHE_DEVICE void store_matrix_sync(T *matrix, const fragment<accumulator, m, n, k, T> &f, unsigned stride,
                                      layout_t layout) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < f.num_elements; i++)
        matrix[f.__offset(i, stride, layout == mem_row_major)] = f.x[i];
    __syncwarp();
}

__LATHE_DEVICE float __float_to_tf32(float x) {
    return __builtin_isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1FFFU) : x;
}

/* The type in which products of T are summed, and a factor as the hardware reads it. */
template <class T>
struct __factor {
    typedef float Sum;
    static __LATHE_DEVICE float of(T x) { return x; }
};
template <>
struct __factor<precision::tf32> {
    typedef float Sum;
    static __LATHE_DEVICE float of(float x) { return __uint_as_float(__float_as_uint(x) & ~0x1FFFU); }
};
#define __LATHE_EXACT_FACTOR(T, S)                                                                                     \
    template <>                                                                                                        \
    struct __factor<T> {                                                                                               \
        typedef S Sum;                                                                                                 \
        static __LATHE_DEVICE S of(T x) { return x; }                                                                  \
    };
__LATHE_EXACT_FACTOR(double, double)
__LATHE_EXACT_FACTOR(signed char, int)
__LATHE_EXACT_FACTOR(unsigned char, int)

template <int m, int n, int k, class D, class T, class LayoutA, class LayoutB, class C>
__LATHE_DEVICE void mma_sync(fragment<accumulator, m, n, k, D> &d, const fragment<matrix_a, m, n, k, T, LayoutA> &a,
                             const fragment<matrix_b, m, n, k, T, LayoutB> &b,
                             const fragment<accumulator, m, n, k, C> &c) {
#pragma unroll
    for (int element = 0; element < d.num_elements; element++) {
        int row = d.__own_row(element), column = d.__own_column(element);
        typename __factor<T>::Sum sum = c.x[element];
#pragma unroll
        for (int i = 0; i < k; i++)
            sum += __factor<T>::of(a.x[row * k + i]) * __factor<T>::of(b.x[column * k + i]);
        d.x[element] = sum;
    }
}
} // namespace wmma
} // namespace nvcuda
