/* What the two halves of the library say to each other. The half in C stands in for cuBLAS and decides what to offer;
 * the half in CUDA (kernels/) is <lathe/kernels.cuh> behind one function. */
#ifndef LATHE_BLAS_PRODUCT_H
#define LATHE_BLAS_PRODUCT_H

#include <stdbool.h>
#include <stdint.h>

/* Who ran a call, and why. */
typedef enum {
    TAKEN,
    PASSED_TYPE,
    PASSED_ARITHMETIC,
    PASSED_FEATURE,
    PASSED_ARGUMENTS,
    PASSED_SLOWER,
    PASSED_LESS_ACCURATE,
    PASSED_DEVICE,
    PASSED_WORKSPACE,
    PASSED_NO_KERNELS,
    LAUNCH_FAILED,
    VERDICT_COUNT
} Verdict;

/* These have the values of lathe::Op and lathe::Activation. The first three are also cuBLAS's. */
enum { OP_NONE, OP_TRANSPOSE, OP_CONJUGATE_TRANSPOSE };
enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_GELU };

/* Column-major, with the leading dimension and the stride of a batch in elements. */
typedef struct {
    const void *data;
    int64_t pitch, stride;
    int op;
} BlasMatrix;

/* D = activation(alpha * op(A) * op(B) + beta * C + bias), in cuBLAS's terms: D is m by n, and the bias is a column. */
typedef struct {
    int64_t m, n, k, batches;
    BlasMatrix a, b, c, d, bias;
    const void *alpha, *beta;
    bool is_complex, has_device_scalars;
    int activation;
    int multiprocessors; /* the most to use, if the caller keeps some for other streams; or 0 */
    void *stream;
} BlasProduct;

typedef struct {
    double microseconds;     /* the kernels take the product only if they expect to need less */
    int64_t workspace_bytes; /* negative: the default */
} BlasBudget;

/* Queues the product on the current context. With any verdict but TAKEN and LAUNCH_FAILED, nothing has been written.
 * The number in the name changes with this file. */
typedef Verdict BlasKernels(const BlasProduct *product, const BlasBudget *budget);
#define BLAS_KERNELS_NAME "lathe_blas_multiply_2"

#endif
