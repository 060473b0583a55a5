/* One BLAS routine with its arguments, as plain bytes, so that a capturing stream can keep it. cublas.c and cublas_lt.c
 * check the arguments and fill one in, and blas_routines.c carries it out. */
#ifndef LATHE_RUNTIME_LIBRARIES_BLAS_H
#define LATHE_RUNTIME_LIBRARIES_BLAS_H

#include "core/entry.h"
#include "cublas_v2.h"

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    cublasAtomicsMode_t atomics_mode;
    void *result; /* device memory for a result that the host is to get */
};

/* A batch of column-major matrices as they are stored. A vector is one column, whose row step is its increment. */
typedef struct {
    const void *pointer; /* to the lowest address, also where the row step is negative; NULL: no operand */
    cudaDataType type;
    int rows, columns;
    long long row_step, column_step, batch_step;
    bool is_transposed; /* the routine is to use its transpose */
} BlasOperand;

typedef enum {
    BLAS_SCAL,  /* out = alpha out */
    BLAS_COPY,  /* out = a */
    BLAS_SWAP,  /* of out and a */
    BLAS_AXPY,  /* out += alpha a */
    BLAS_DOT,   /* out = a . b */
    BLAS_NRM2,  /* out = |a| */
    BLAS_ASUM,  /* out = the sum of the |a[i]| */
    BLAS_IAMAX, /* out = the position of the largest |a[i]| */
    BLAS_IAMIN,
    BLAS_GEMV, /* out = alpha a b + beta out */
    BLAS_GER,  /* out += alpha a b' */
    BLAS_GEAM, /* out = alpha a + beta b */
    BLAS_GEMM, /* out = alpha a b + beta addend + bias, where the addend is `out` unless one is given */
    BLAS_TRSM, /* out = alpha out, divided by the triangle of a */
} BlasRoutine;

typedef struct {
    cublasSideMode_t side;
    cublasFillMode_t fill;
    cublasDiagType_t diagonal;
} BlasTriangle;

typedef struct {
    BlasRoutine routine;
    cudaDataType factor_type; /* CUDA_R_64F also means that the routine computes in doubles */
    const void *alpha_pointer, *beta_pointer;
    BlasOperand a, b, out, addend, bias;
    int batches;
    bool has_pointer_arrays; /* a, b and out each point at a device array of one pointer a batch */
    double alpha, beta;      /* once they have been read, and their pointers cleared */
    BlasTriangle triangle;
} BlasCall;

static inline size_t blas_element_bytes(cudaDataType type) {
    if (type == CUDA_R_16F || type == CUDA_R_16BF)
        return 2;
    return type == CUDA_R_64F ? 8 : 4;
}

static inline BlasOperand blas_transpose(BlasOperand operand) {
    BlasOperand transpose = operand;
    transpose.rows = operand.columns;
    transpose.columns = operand.rows;
    transpose.row_step = operand.column_step;
    transpose.column_step = operand.row_step;
    transpose.is_transposed = !operand.is_transposed;
    return transpose;
}

/* The operand as the routine uses it. */
static inline BlasOperand blas_as_used(BlasOperand operand) {
    return operand.is_transposed ? blas_transpose(operand) : operand;
}

/* cublas.c */
bool blas_multiplies_types(cublasComputeType_t compute, cudaDataType in, cudaDataType other_in, cudaDataType out);
/* Checks a GEMM's types and sizes, and queues it. */
cublasStatus_t blas_multiply(cublasHandle_t handle, cublasComputeType_t compute, BlasCall call);

/* blas_routines.c */
cudaError_t blas_load(void);
cudaError_t blas_submit(cublasHandle_t handle, BlasCall *call);

#endif
