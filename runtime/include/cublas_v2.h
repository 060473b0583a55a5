/* The part of cuBLAS that Lathe has: real types only. CLBlast does the work. */
#ifndef CUBLAS_API_H_
#define CUBLAS_API_H_

#include "cuComplex.h"
#include "cuda_bf16.h"
#include "lathe_runtime.h"

#define CUBLAS_VER_MAJOR 11
#define CUBLAS_VER_MINOR 11
#define CUBLAS_VER_PATCH 3
#define CUBLAS_VERSION 111103

#define __LATHE_BLAS_STATUSES(X)                                                                                       \
    X(SUCCESS, 0, "success")                                                                                           \
    X(NOT_INITIALIZED, 1, "the library was not initialized")                                                           \
    X(ALLOC_FAILED, 3, "the resource allocation failed")                                                               \
    X(INVALID_VALUE, 7, "an unsupported value or parameter was passed to the function")                                \
    X(ARCH_MISMATCH, 8, "the function requires an architectural feature absent from the device")                       \
    X(MAPPING_ERROR, 11, "an access to GPU memory space failed")                                                       \
    X(EXECUTION_FAILED, 13, "the function failed to launch on the GPU")                                                \
    X(INTERNAL_ERROR, 14, "an internal operation failed")                                                              \
    X(NOT_SUPPORTED, 15, "the requested functionality is not supported")                                               \
    X(LICENSE_ERROR, 16, "the license check failed")
#define __LATHE_BLAS_STATUS(name, code, meaning) CUBLAS_STATUS_##name = code,

typedef enum { __LATHE_BLAS_STATUSES(__LATHE_BLAS_STATUS) } cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C, CUBLAS_OP_HERMITAN = CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT } cublasSideMode_t;
typedef enum { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL } cublasFillMode_t;
typedef enum { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT } cublasDiagType_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED } cublasAtomicsMode_t;
typedef enum {
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99
} cublasGemmAlgo_t;

/* The modes that allow less precision are taken as permission, which goes unused. */
typedef enum {
    CUBLAS_DEFAULT_MATH,
    CUBLAS_TENSOR_OP_MATH,
    CUBLAS_PEDANTIC_MATH,
    CUBLAS_TF32_TENSOR_OP_MATH
} cublasMath_t;
typedef enum {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC,
    CUBLAS_COMPUTE_64F,
    CUBLAS_COMPUTE_64F_PEDANTIC,
    CUBLAS_COMPUTE_32I,
    CUBLAS_COMPUTE_32I_PEDANTIC,
    CUBLAS_COMPUTE_32F_FAST_16F = 74,
    CUBLAS_COMPUTE_32F_FAST_16BF,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;

typedef struct cublasContext *cublasHandle_t;

#ifdef __cplusplus
typedef __half __lathe_blas_half;
#else
typedef unsigned short __lathe_blas_half;
#endif

#define cublasCreate_v2 cublasCreate
#define cublasDestroy_v2 cublasDestroy
#define cublasSetStream_v2 cublasSetStream
#define cublasGetPointerMode_v2 cublasGetPointerMode
#define cublasSetPointerMode_v2 cublasSetPointerMode
#define cublasSgemm_v2 cublasSgemm
#define cublasSgemv_v2 cublasSgemv
#define cublasSaxpy_v2 cublasSaxpy
#define cublasSscal_v2 cublasSscal

#pragma GCC visibility push(default)
__LATHE_BEGIN_C

cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t value);
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *value);
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t value);
cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *value);
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t value);
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *value);
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t value);
cublasStatus_t cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t *value);
/* The routines have scratch memory of their own, and leave this unused. */
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size_bytes);
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version);
const char *cublasGetStatusName(cublasStatus_t status);
const char *cublasGetStatusString(cublasStatus_t status);

cublasStatus_t cublasSetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy);
cublasStatus_t cublasGetVector(int n, int element_bytes, const void *x, int incx, void *y, int incy);
cublasStatus_t cublasSetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb);
cublasStatus_t cublasGetMatrix(int rows, int columns, int element_bytes, const void *a, int lda, void *b, int ldb);

#define __LATHE_BLAS_ROUTINES(S, s, T)                                                                                 \
    cublasStatus_t cublas##S##scal(cublasHandle_t, int n, const T *alpha, T *x, int incx);                             \
    cublasStatus_t cublas##S##copy(cublasHandle_t, int n, const T *x, int incx, T *y, int incy);                       \
    cublasStatus_t cublas##S##swap(cublasHandle_t, int n, T *x, int incx, T *y, int incy);                             \
    cublasStatus_t cublas##S##axpy(cublasHandle_t, int n, const T *alpha, const T *x, int incx, T *y, int incy);       \
    cublasStatus_t cublas##S##dot(cublasHandle_t, int n, const T *x, int incx, const T *y, int incy, T *result);       \
    cublasStatus_t cublas##S##nrm2(cublasHandle_t, int n, const T *x, int incx, T *result);                            \
    cublasStatus_t cublas##S##asum(cublasHandle_t, int n, const T *x, int incx, T *result);                            \
    cublasStatus_t cublasI##s##amax(cublasHandle_t, int n, const T *x, int incx, int *result);                         \
    cublasStatus_t cublasI##s##amin(cublasHandle_t, int n, const T *x, int incx, int *result);                         \
    cublasStatus_t cublas##S##gemv(cublasHandle_t, cublasOperation_t op, int m, int n, const T *alpha, const T *a,     \
                                   int lda, const T *x, int incx, const T *beta, T *y, int incy);                      \
    cublasStatus_t cublas##S##ger(cublasHandle_t, int m, int n, const T *alpha, const T *x, int incx, const T *y,      \
                                  int incy, T *a, int lda);                                                            \
    cublasStatus_t cublas##S##geam(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,       \
                                   const T *alpha, const T *a, int lda, const T *beta, const T *b, int ldb, T *c,      \
                                   int ldc);                                                                           \
    cublasStatus_t cublas##S##trsm(cublasHandle_t, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op, \
                                   cublasDiagType_t diagonal, int m, int n, const T *alpha, const T *a, int lda, T *b, \
                                   int ldb);                                                                           \
    cublasStatus_t cublas##S##trsmBatched(                                                                             \
        cublasHandle_t, cublasSideMode_t side, cublasFillMode_t fill, cublasOperation_t op, cublasDiagType_t diagonal, \
        int m, int n, const T *alpha, const T *const a[], int lda, T *const b[], int ldb, int count);
__LATHE_BLAS_ROUTINES(S, s, float)
__LATHE_BLAS_ROUTINES(D, d, double)

#define __LATHE_BLAS_PRODUCTS(S, T)                                                                                    \
    cublasStatus_t cublas##S##gemm(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,       \
                                   int k, const T *alpha, const T *a, int lda, const T *b, int ldb, const T *beta,     \
                                   T *c, int ldc);                                                                     \
    cublasStatus_t cublas##S##gemmBatched(                                                                             \
        cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T *alpha,           \
        const T *const a[], int lda, const T *const b[], int ldb, const T *beta, T *const c[], int ldc, int count);    \
    cublasStatus_t cublas##S##gemmStridedBatched(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b,       \
                                                 int m, int n, int k, const T *alpha, const T *a, int lda,             \
                                                 long long stride_a, const T *b, int ldb, long long stride_b,          \
                                                 const T *beta, T *c, int ldc, long long stride_c, int count);
__LATHE_BLAS_PRODUCTS(S, float)
__LATHE_BLAS_PRODUCTS(D, double)
__LATHE_BLAS_PRODUCTS(H, __lathe_blas_half)

/* These take matrices of one type, or 16-bit floats with a result of floats. 16-bit floats are summed as floats. */
cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                             const float *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
                             cudaDataType type_b, int ldb, const float *beta, void *c, cudaDataType type_c, int ldc);
cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                                   int k, const void *alpha, const void *const a[], cudaDataType type_a, int lda,
                                   const void *const b[], cudaDataType type_b, int ldb, const void *beta,
                                   void *const c[], cudaDataType type_c, int ldc, int count,
                                   cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType type_a, int lda, const void *b,
                            cudaDataType type_b, int ldb, const void *beta, void *c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm);
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType type_a, int lda,
                                          long long stride_a, const void *b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void *beta, void *c, cudaDataType type_c, int ldc,
                                          long long stride_c, int count, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm);

__LATHE_END_C
#pragma GCC visibility pop

#ifdef __cplusplus
/* Until CUDA 11 the type to compute in was an element type. These overloads still take one. */
static inline cublasComputeType_t __lathe_compute_type(cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
        return CUBLAS_COMPUTE_16F;
    case CUDA_R_32F:
        return CUBLAS_COMPUTE_32F;
    case CUDA_R_64F:
        return CUBLAS_COMPUTE_64F;
    default:
        return CUBLAS_COMPUTE_32I;
    }
}

static inline cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType type_a, int lda,
                                          const void *b, cudaDataType type_b, int ldb, const void *beta, void *c,
                                          cudaDataType type_c, int ldc, cudaDataType compute,
                                          cublasGemmAlgo_t algorithm) {
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc,
                        __lathe_compute_type(compute), algorithm);
}

static inline cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                                        cublasOperation_t op_b, int m, int n, int k, const void *alpha,
                                                        const void *a, cudaDataType type_a, int lda, long long stride_a,
                                                        const void *b, cudaDataType type_b, int ldb, long long stride_b,
                                                        const void *beta, void *c, cudaDataType type_c, int ldc,
                                                        long long stride_c, int count, cudaDataType compute,
                                                        cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, stride_a, b, type_b, ldb,
                                      stride_b, beta, c, type_c, ldc, stride_c, count, __lathe_compute_type(compute),
                                      algorithm);
}
#endif

#endif
