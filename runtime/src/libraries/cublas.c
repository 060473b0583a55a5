/* cuBLAS's interface: handles, and the rules of BLAS on which arguments are errors and which leave nothing to do. */
#include <stdlib.h>

#include "libraries/blas.h"

/* cuBLAS reports through its own status, and leaves cudaGetLastError alone. */
#define STATUS_OF(call) status_of(UNNOTED(call))

static cublasStatus_t status_of(cudaError_t error) {
    switch (error) {
    case cudaSuccess:
        return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue:
        return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported:
        return CUBLAS_STATUS_NOT_SUPPORTED;
    case cudaErrorMemoryAllocation:
        return CUBLAS_STATUS_ALLOC_FAILED;
    default:
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

static BlasOperand vector(const void *pointer, cudaDataType type, int length, int increment) {
    return (BlasOperand){pointer, type, length, 1, increment};
}

/* `rows` and `columns` are those of the matrix after the operation. An unknown operation makes it invalid. */
static BlasOperand matrix(const void *pointer, cudaDataType type, cublasOperation_t operation, int rows, int columns,
                          int leading, long long batch_step) {
    if ((unsigned)operation > CUBLAS_OP_C)
        return (BlasOperand){.rows = -1};
    if (operation == CUBLAS_OP_N)
        return (BlasOperand){pointer, type, rows, columns, 1, leading, batch_step};
    return (BlasOperand){pointer, type, columns, rows, 1, leading, batch_step, .is_transposed = true};
}

static bool is_valid_matrix(BlasOperand operand) {
    return operand.rows >= 0 && operand.columns >= 0 && operand.column_step >= MAX(operand.rows, 1);
}

static bool is_empty(BlasOperand operand) {
    return operand.rows <= 0 || operand.columns <= 0;
}

/* Queues a call whose sizes have been checked, unless it has no output. */
static cublasStatus_t perform(cublasHandle_t handle, bool is_valid, BlasCall call) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!is_valid)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (is_empty(call.out))
        return CUBLAS_STATUS_SUCCESS;
    if (!call.out.pointer)
        return CUBLAS_STATUS_INVALID_VALUE;

    call.batches = MAX(call.batches, 1);
    return STATUS_OF(WITH_DEVICE(blas_submit(handle, &call)));
}

/* Level 1 */

static cublasStatus_t scale(cublasHandle_t handle, const void *alpha, BlasOperand x) {
    if (x.row_step <= 0)
        x.rows = 0;
    return perform(handle, alpha != NULL, (BlasCall){BLAS_SCAL, x.type, alpha, .out = x});
}

/* An output increment of 0 would have all threads write one element. A copy then keeps the last, as in BLAS. */
static cublasStatus_t update(cublasHandle_t handle, BlasRoutine routine, const void *alpha, BlasOperand x,
                             BlasOperand y) {
    if (routine == BLAS_COPY && !y.row_step && y.rows > 1) {
        x.pointer = (const char *)x.pointer + MAX(x.row_step, 0) * (x.rows - 1) * blas_element_bytes(x.type);
        x.rows = y.rows = 1;
    }

    bool has_collisions = y.rows > 1 && (!y.row_step || (routine == BLAS_SWAP && !x.row_step));
    bool is_valid = !has_collisions && (alpha || routine != BLAS_AXPY);
    return perform(handle, is_valid, (BlasCall){routine, x.type, alpha, .a = x, .out = y});
}

/* The result is 0 for an empty vector, and but for a dot product also for an increment that is not positive. */
static cublasStatus_t reduce(cublasHandle_t handle, BlasRoutine routine, BlasOperand x, BlasOperand y, void *result) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!result)
        return CUBLAS_STATUS_INVALID_VALUE;

    bool is_for_host = handle->pointer_mode == CUBLAS_POINTER_MODE_HOST;
    void *target = is_for_host ? handle->result : result;
    cudaDataType result_type = routine == BLAS_IAMAX || routine == BLAS_IAMIN ? CUDA_R_32I : x.type;
    size_t result_bytes = blas_element_bytes(result_type);

    cublasStatus_t status;
    if (is_empty(x) || (routine != BLAS_DOT && x.row_step <= 0))
        status = STATUS_OF(cudaMemsetAsync(target, 0, result_bytes, handle->stream));
    else
        status = perform(handle, true,
                         (BlasCall){routine, x.type, .a = x, .b = y, .out = vector(target, result_type, 1, 1)});

    if (status || !is_for_host)
        return status;
    status = STATUS_OF(cudaMemcpyAsync(result, target, result_bytes, cudaMemcpyDefault, handle->stream));
    return status ? status : STATUS_OF(cudaStreamSynchronize(handle->stream));
}

/* Levels 2 and 3 */

/* NVIDIA's library takes an increment of 0 for x, although its manual does not. */
static cublasStatus_t multiply_vector(cublasHandle_t handle, cublasOperation_t operation, BlasCall call) {
    bool is_valid = (unsigned)operation <= CUBLAS_OP_C && is_valid_matrix(call.a) && call.out.row_step &&
                    call.alpha_pointer && call.beta_pointer;

    call.a.is_transposed = operation != CUBLAS_OP_N;
    call.b.rows = blas_as_used(call.a).columns;
    call.out.rows = is_empty(call.a) ? 0 : blas_as_used(call.a).rows;
    return perform(handle, is_valid, call);
}

static cublasStatus_t add_outer_product(cublasHandle_t handle, BlasCall call) {
    call.beta = 1;
    return perform(handle, is_valid_matrix(call.out) && call.a.row_step && call.b.row_step && call.alpha_pointer, call);
}

static bool is_valid_term(BlasOperand term, BlasOperand out) {
    bool is_in_place = term.pointer == out.pointer;
    return is_valid_matrix(term) && (!is_in_place || (!term.is_transposed && term.column_step == out.column_step));
}

static cublasStatus_t add_matrices(cublasHandle_t handle, BlasCall call) {
    bool is_valid = is_valid_matrix(call.out) && is_valid_term(call.a, call.out) && is_valid_term(call.b, call.out);
    return perform(handle, is_valid && call.alpha_pointer && call.beta_pointer, call);
}

/* The call's `a` is still to be given its sizes, which follow from the output's. */
static cublasStatus_t solve_triangular(cublasHandle_t handle, BlasTriangle triangle, BlasCall call) {
    call.routine = BLAS_TRSM;
    call.factor_type = call.out.type;
    call.triangle = triangle;
    if (call.a.rows == 0)
        call.a.rows = call.a.columns = triangle.side == CUBLAS_SIDE_LEFT ? call.out.rows : call.out.columns;

    bool has_modes = (unsigned)triangle.side <= CUBLAS_SIDE_RIGHT &&
                     (unsigned)triangle.fill <= CUBLAS_FILL_MODE_UPPER &&
                     (unsigned)triangle.diagonal <= CUBLAS_DIAG_UNIT;
    bool has_operands = is_valid_matrix(call.a) && is_valid_matrix(call.out) && call.alpha_pointer && call.batches >= 0;
    if (!call.batches)
        call.out.rows = 0;
    return perform(handle, has_modes && has_operands, call);
}

static cudaDataType factor_type_of(cublasComputeType_t compute) {
    if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC)
        return CUDA_R_16F;
    if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC)
        return CUDA_R_64F;
    return compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC ? CUDA_R_32I : CUDA_R_32F;
}

/* All of one type, or else 16-bit floats that are summed as floats into that type or into floats. */
bool blas_multiplies_types(cublasComputeType_t compute, cudaDataType in, cudaDataType other_in, cudaDataType out) {
    cudaDataType factor = factor_type_of(compute);
    if (other_in != in || factor == CUDA_R_32I)
        return false;
    if (factor == CUDA_R_32F && (in == CUDA_R_16F || in == CUDA_R_16BF))
        return out == in || out == CUDA_R_32F;
    return in == factor && out == factor;
}

cublasStatus_t blas_multiply(cublasHandle_t handle, cublasComputeType_t compute, BlasCall call) {
    call.routine = BLAS_GEMM;
    call.factor_type = factor_type_of(compute);
    bool is_valid = is_valid_matrix(call.a) && is_valid_matrix(call.b) && is_valid_matrix(call.out) &&
                    call.batches >= 0 && call.alpha_pointer && call.beta_pointer;
    if (is_valid && !blas_multiplies_types(compute, call.a.type, call.b.type, call.out.type))
        return status_of(report(cudaErrorNotSupported, "a GEMM of these types is not supported"));

    if (!call.batches)
        call.out.rows = 0;
    return perform(handle, is_valid, call);
}

#define PRODUCT(stride_a, stride_b, stride_c)                                                                          \
    .alpha_pointer = alpha, .beta_pointer = beta, .a = matrix(a, type_a, op_a, m, k, lda, stride_a),                   \
    .b = matrix(b, type_b, op_b, k, n, ldb, stride_b), .out = matrix(c, type_c, CUBLAS_OP_N, m, n, ldc, stride_c),     \
    .batches = count

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType type_a, int lda,
                                          long long stride_a, const void *b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void *beta, void *c, cudaDataType type_c, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    return blas_multiply(handle, compute, (BlasCall){PRODUCT(stride_a, stride_b, stride_c)});
}

cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                                   int k, const void *alpha, const void *const a[], cudaDataType type_a, int lda,
                                   const void *const b[], cudaDataType type_b, int ldb, const void *beta,
                                   void *const c[], cudaDataType type_c, int ldc, int count,
                                   cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    return blas_multiply(handle, compute, (BlasCall){PRODUCT(0, 0, 0), .has_pointer_arrays = true});
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
                            cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c,
                                      type_c, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                             const float *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
                             cudaDataType type_b, int ldb, const float *beta, void *c, cudaDataType type_c, int ldc) {
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

/* The routines of each type */

#define DEFINE_PRODUCTS(S, T, type, compute)                                                                           \
    cublasStatus_t cublas##S##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,       \
                                   int n, int k, const T *alpha, const T *a, int lda, const T *b, int ldb,             \
                                   const T *beta, T *c, int ldc) {                                                     \
        return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c, type, ldc,        \
                            compute, CUBLAS_GEMM_DEFAULT);                                                             \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemmStridedBatched(                                                                      \
        cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T *alpha,    \
        const T *a, int lda, long long stride_a, const T *b, int ldb, long long stride_b, const T *beta, T *c,         \
        int ldc, long long stride_c, int count) {                                                                      \
        return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, stride_a, b, type, ldb,    \
                                          stride_b, beta, c, type, ldc, stride_c, count, compute,                      \
                                          CUBLAS_GEMM_DEFAULT);                                                        \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemmBatched(                                                                             \
        cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T *alpha,    \
        const T *const a[], int lda, const T *const b[], int ldb, const T *beta, T *const c[], int ldc, int count) {   \
        return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, (const void *const *)a, type, lda,              \
                                   (const void *const *)b, type, ldb, beta, (void *const *)c, type, ldc, count,        \
                                   compute, CUBLAS_GEMM_DEFAULT);                                                      \
    }

#define X(type) vector(x, type, n, incx)
#define Y(type) vector(y, type, n, incy)
#define NO_OPERAND ((BlasOperand){0})
#define SYSTEM(type)                                                                                                   \
    .alpha_pointer = alpha, .a = matrix(a, type, op, 0, 0, lda, 0), .out = matrix(b, type, CUBLAS_OP_N, m, n, ldb, 0)

#define DEFINE_ROUTINES(S, s, T, type)                                                                                 \
    cublasStatus_t cublas##S##scal(cublasHandle_t handle, int n, const T *alpha, T *x, int incx) {                     \
        return scale(handle, alpha, X(type));                                                                          \
    }                                                                                                                  \
    cublasStatus_t cublas##S##copy(cublasHandle_t handle, int n, const T *x, int incx, T *y, int incy) {               \
        return update(handle, BLAS_COPY, NULL, X(type), Y(type));                                                      \
    }                                                                                                                  \
    cublasStatus_t cublas##S##swap(cublasHandle_t handle, int n, T *x, int incx, T *y, int incy) {                     \
        return update(handle, BLAS_SWAP, NULL, X(type), Y(type));                                                      \
    }                                                                                                                  \
    cublasStatus_t cublas##S##axpy(cublasHandle_t handle, int n, const T *alpha, const T *x, int incx, T *y,           \
                                   int incy) {                                                                         \
        return update(handle, BLAS_AXPY, alpha, X(type), Y(type));                                                     \
    }                                                                                                                  \
    cublasStatus_t cublas##S##dot(cublasHandle_t handle, int n, const T *x, int incx, const T *y, int incy,            \
                                  T *result) {                                                                         \
        return reduce(handle, BLAS_DOT, X(type), Y(type), result);                                                     \
    }                                                                                                                  \
    cublasStatus_t cublas##S##nrm2(cublasHandle_t handle, int n, const T *x, int incx, T *result) {                    \
        return reduce(handle, BLAS_NRM2, X(type), NO_OPERAND, result);                                                 \
    }                                                                                                                  \
    cublasStatus_t cublas##S##asum(cublasHandle_t handle, int n, const T *x, int incx, T *result) {                    \
        return reduce(handle, BLAS_ASUM, X(type), NO_OPERAND, result);                                                 \
    }                                                                                                                  \
    cublasStatus_t cublasI##s##amax(cublasHandle_t handle, int n, const T *x, int incx, int *result) {                 \
        return reduce(handle, BLAS_IAMAX, X(type), NO_OPERAND, result);                                                \
    }                                                                                                                  \
    cublasStatus_t cublasI##s##amin(cublasHandle_t handle, int n, const T *x, int incx, int *result) {                 \
        return reduce(handle, BLAS_IAMIN, X(type), NO_OPERAND, result);                                                \
    }                                                                                                                  \
    cublasStatus_t cublas##S##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n, const T *alpha,          \
                                   const T *a, int lda, const T *x, int incx, const T *beta, T *y, int incy) {         \
        BlasOperand stored = matrix(a, type, CUBLAS_OP_N, m, n, lda, 0);                                               \
        return multiply_vector(handle, op, (BlasCall){BLAS_GEMV, type, alpha, beta, stored, X(type), Y(type)});        \
    }                                                                                                                  \
    cublasStatus_t cublas##S##ger(cublasHandle_t handle, int m, int n, const T *alpha, const T *x, int incx,           \
                                  const T *y, int incy, T *a, int lda) {                                               \
        return add_outer_product(handle, (BlasCall){BLAS_GER, type, alpha, NULL, vector(x, type, m, incx), Y(type),    \
                                                    matrix(a, type, CUBLAS_OP_N, m, n, lda, 0)});                      \
    }                                                                                                                  \
    cublasStatus_t cublas##S##geam(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,       \
                                   int n, const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb,     \
                                   T *c, int ldc) {                                                                    \
        return add_matrices(handle, (BlasCall){BLAS_GEAM, type, alpha, beta, matrix(a, type, op_a, m, n, lda, 0),      \
                                               matrix(b, type, op_b, m, n, ldb, 0),                                    \
                                               matrix(c, type, CUBLAS_OP_N, m, n, ldc, 0)});                           \
    }                                                                                                                  \
    cublasStatus_t cublas##S##trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,                \
                                   cublasOperation_t op, cublasDiagType_t diagonal, int m, int n, const T *alpha,      \
                                   const T *a, int lda, T *b, int ldb) {                                               \
        return solve_triangular(handle, (BlasTriangle){side, fill, diagonal}, (BlasCall){SYSTEM(type), .batches = 1}); \
    }                                                                                                                  \
    cublasStatus_t cublas##S##trsmBatched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,         \
                                          cublasOperation_t op, cublasDiagType_t diagonal, int m, int n,               \
                                          const T *alpha, const T *const a[], int lda, T *const b[], int ldb,          \
                                          int count) {                                                                 \
        return solve_triangular(handle, (BlasTriangle){side, fill, diagonal},                                          \
                                (BlasCall){SYSTEM(type), .batches = count, .has_pointer_arrays = true});               \
    }

DEFINE_ROUTINES(S, s, float, CUDA_R_32F)
DEFINE_ROUTINES(D, d, double, CUDA_R_64F)
DEFINE_PRODUCTS(S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
DEFINE_PRODUCTS(D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
DEFINE_PRODUCTS(H, __lathe_blas_half, CUDA_R_16F, CUBLAS_COMPUTE_16F)

/* Handles */

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    if (!handle || STATUS_OF(WITH_DEVICE(blas_load())))
        return CUBLAS_STATUS_NOT_INITIALIZED;

    *handle = calloc(1, sizeof **handle);
    if (*handle && !STATUS_OF(cudaMalloc(&(*handle)->result, sizeof(double))))
        return CUBLAS_STATUS_SUCCESS;
    free(*handle);
    return CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;

    cublasStatus_t status = STATUS_OF(cudaFree(handle->result));
    free(handle);
    return status;
}

#define DEFINE_SETTING(Name, Type, member)                                                                             \
    cublasStatus_t cublasSet##Name(cublasHandle_t handle, Type value) {                                                \
        if (!handle)                                                                                                   \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                                      \
        handle->member = value;                                                                                        \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }                                                                                                                  \
    cublasStatus_t cublasGet##Name(cublasHandle_t handle, Type *value) {                                               \
        if (!handle || !value)                                                                                         \
            return CUBLAS_STATUS_NOT_INITIALIZED;                                                                      \
        *value = handle->member;                                                                                       \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }

DEFINE_SETTING(Stream, cudaStream_t, stream)
DEFINE_SETTING(PointerMode, cublasPointerMode_t, pointer_mode)
DEFINE_SETTING(MathMode, cublasMath_t, math_mode)
DEFINE_SETTING(AtomicsMode, cublasAtomicsMode_t, atomics_mode)

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size_bytes) {
    enum { ALIGNMENT = 256 };
    (void)size_bytes;
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return (uintptr_t)workspace % ALIGNMENT ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

/* Transfers */

cublasStatus_t cublasSetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb) {
    if (rows < 0 || columns < 0 || element_bytes <= 0 || lda <= 0 || ldb <= 0)
        return CUBLAS_STATUS_INVALID_VALUE;

    size_t size = element_bytes;
    if (STATUS_OF(cudaMemcpy2D(b, ldb * size, a, lda * size, rows * size, columns, cudaMemcpyDefault)))
        return CUBLAS_STATUS_MAPPING_ERROR;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb) {
    return cublasSetMatrix(rows, columns, element_bytes, a, lda, b, ldb);
}

cublasStatus_t cublasSetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy) {
    return cublasSetMatrix(1, n, element_bytes, x, incx, y, incy);
}

cublasStatus_t cublasGetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy) {
    return cublasSetVector(n, element_bytes, x, incx, y, incy);
}

/* Statuses */

typedef struct {
    const char *name, *meaning;
} StatusText;

#define STATUS_ROW(name, code, meaning) [code] = {"CUBLAS_STATUS_" #name, meaning},

static StatusText describe_status(cublasStatus_t status) {
    static const StatusText rows[] = {__LATHE_BLAS_STATUSES(STATUS_ROW)};
    if ((size_t)status < COUNT(rows) && rows[status].name)
        return rows[status];
    return (StatusText){"unknown status", "unknown status"};
}

const char *cublasGetStatusName(cublasStatus_t status) {
    return describe_status(status).name;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return describe_status(status).meaning;
}
