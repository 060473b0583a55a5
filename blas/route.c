#include "route.h"

#include <math.h>

#include "base/arena.h"
#include "kernels.h"
#include "report.h"

_Thread_local bool is_inside_cublas;

enum { LARGEST_SIZE = 1 << 29 };

/* The split keeps 23 bits of each input. A sum of fewer terms than this has too few roundings of its own to hide that,
 * and neither has a product with so few rows or columns that cuBLAS adds it up as a tree. */
enum { SHORTEST_SUM = 64, NARROWEST_SIDE = 16 };

/* No product takes Lathe less, so a program with only small ones never loads the kernels. */
static const double LEAST_MICROSECONDS = 9.5;

static bool is_valid_matrix(const BlasProduct *product, const BlasMatrix *matrix, int64_t rows, int64_t columns) {
    if (matrix->op < OP_NONE || matrix->op > OP_CONJUGATE_TRANSPOSE)
        return false;

    uintptr_t alignment = product->is_complex ? 2 * sizeof(float) : sizeof(float);
    int64_t stored_rows = matrix->op == OP_NONE ? rows : columns;
    return matrix->data && (uintptr_t)matrix->data % alignment == 0 && matrix->pitch >= stored_rows &&
           matrix->pitch <= INT32_MAX && matrix->stride >= 0;
}

static bool is_valid_size(int64_t size) {
    return size > 0 && size <= LARGEST_SIZE;
}

/* Also false for the empty products, which cuBLAS settles at once. */
static bool is_valid(const BlasProduct *product) {
    int64_t m = product->m, n = product->n, k = product->k;
    if (!is_valid_size(m) || !is_valid_size(n) || !is_valid_size(k) || !is_valid_size(product->batches))
        return false;
    if (!product->alpha || !product->beta || (product->batches > 1 && product->d.stride == 0))
        return false;

    /* BLAS forbids a product in place, but programs make them, and the kernels may read an input after a store. */
    if (product->d.data == product->a.data || product->d.data == product->b.data)
        return false;

    return is_valid_matrix(product, &product->a, m, k) && is_valid_matrix(product, &product->b, k, n) &&
           is_valid_matrix(product, &product->c, m, n) && is_valid_matrix(product, &product->d, m, n);
}

static bool only_scales(const BlasProduct *product) {
    const float *alpha = product->alpha;
    return !product->has_device_scalars && alpha[0] == 0 && (!product->is_complex || alpha[1] == 0);
}

/* Where C has too few tiles to fill the GPU, cuBLAS cuts K into parts: about this many at most. */
static double most_parts_of_k(const BlasProduct *product) {
    const double resident_blocks = 264, tile_side = 128;
    double tiles = ceil((double)product->m / tile_side) * ceil((double)product->n / tile_side);
    return fmax(1, resident_blocks / (tiles * (double)product->batches));
}

/* About the least that cuBLAS takes on Hopper: its launches, and its best rate of arithmetic or of memory. */
static double cublas_microseconds(const BlasProduct *product) {
    const double first_launch = 5.4, second_launch = 3.1;
    const double flops_a_microsecond = 50e6, bytes_a_microsecond = 2.1e6, longest_ramp = 8;
    double m = (double)product->m, n = (double)product->n, k = (double)product->k, count = (double)product->batches;
    double flops = (product->is_complex ? 8 : 2) * count * m * n * k;
    double lines = (product->a.stride ? count : 1) * m + (product->b.stride ? count : 1) * n;
    double bytes = (product->is_complex ? 8 : 4) * (lines * k + count * m * n);

    /* A small product does not reach the rate of arithmetic, nor that of memory if its K is cut into parts. */
    double arithmetic = flops / flops_a_microsecond, memory = bytes / bytes_a_microsecond;
    if (most_parts_of_k(product) < 4 || k < 512)
        return first_launch + fmax(arithmetic + fmin(0.4 * arithmetic, longest_ramp), memory);

    double work = fmax(arithmetic, memory);
    return first_launch + second_launch + work + fmin(0.4 * work, longest_ramp);
}

/* On values of one sign, cuBLAS's error is that of one sum of k / parts^2 + parts terms, and with few enough terms that
 * is under the tensor cores' bias. */
static bool is_cublas_more_accurate(const BlasProduct *product) {
    if (product->k < SHORTEST_SUM || MIN(product->m, product->n) < NARROWEST_SIDE)
        return true;

    /* Without transposes, cuBLAS keeps its sums short at that very size too. */
    bool has_transposes = product->a.op != OP_NONE || product->b.op != OP_NONE;
    if (MIN(product->m, product->n) == NARROWEST_SIDE && !has_transposes)
        return true;

    const double fewest_terms = product->is_complex ? 33 : 14; /* Real products can use shorter runs. */
    double k = (double)product->k * (product->is_complex ? 2 : 1);

    double most_accurate_parts = cbrt(2 * k);
    double parts = fmin(most_parts_of_k(product), most_accurate_parts);
    return k / (parts * parts) + parts < fewest_terms;
}

Verdict offer_product(const BlasProduct *product) {
    if (!is_valid(product))
        return PASSED_ARGUMENTS;

    double microseconds = cublas_microseconds(product);
    if (microseconds < LEAST_MICROSECONDS || only_scales(product))
        return PASSED_SLOWER;
    if (is_cublas_more_accurate(product))
        return PASSED_LESS_ACCURATE;

    return run_on_kernels(product, microseconds);
}

bool is_settled(Verdict verdict, CublasStatus *status) {
    count_call(verdict);
    *status = verdict == TAKEN ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
    return verdict == TAKEN || verdict == LAUNCH_FAILED;
}
