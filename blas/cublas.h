/* The part of cuBLAS's interface that the library needs, declared here so that it builds without the toolkit. Where the
 * toolkit is installed, tests/blas/test_declarations.py holds the numbers against NVIDIA's headers. */
#ifndef LATHE_BLAS_CUBLAS_H
#define LATHE_BLAS_CUBLAS_H

#include <stddef.h>
#include <stdint.h>

enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_EXECUTION_FAILED = 13,

    CUDA_R_32F = 0,
    CUDA_C_32F = 4,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_POINTER_MODE_DEVICE = 1,
    CUBLAS_FILL_MODE_FULL = 2,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
    CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH = 8,

    CUBLASLT_ORDER_COL = 0,
    CUBLASLT_ORDER_ROW = 1,
    CUBLASLT_EPILOGUE_DEFAULT = 1,
    CUBLASLT_EPILOGUE_RELU = 2,
    CUBLASLT_EPILOGUE_BIAS = 4,
    CUBLASLT_EPILOGUE_RELU_BIAS = 6,
    CUBLASLT_EPILOGUE_GELU = 32,
    CUBLASLT_EPILOGUE_GELU_BIAS = 36,

    CUBLASLT_MATRIX_LAYOUT_TYPE = 0,
    CUBLASLT_MATRIX_LAYOUT_ORDER = 1,
    CUBLASLT_MATRIX_LAYOUT_ROWS = 2,
    CUBLASLT_MATRIX_LAYOUT_COLS = 3,
    CUBLASLT_MATRIX_LAYOUT_LD = 4,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6,
    CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET = 7,
    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE = 8,

    CUBLASLT_MATMUL_DESC_COMPUTE_TYPE = 0,
    CUBLASLT_MATMUL_DESC_SCALE_TYPE = 1,
    CUBLASLT_MATMUL_DESC_POINTER_MODE = 2,
    CUBLASLT_MATMUL_DESC_TRANSA = 3,
    CUBLASLT_MATMUL_DESC_TRANSB = 4,
    CUBLASLT_MATMUL_DESC_TRANSC = 5,
    CUBLASLT_MATMUL_DESC_FILL_MODE = 6,
    CUBLASLT_MATMUL_DESC_EPILOGUE = 7,
    CUBLASLT_MATMUL_DESC_BIAS_POINTER = 8,
    CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE = 10,
    CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET = 15,
    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER = 17,
    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER = 18,
    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER = 19,
    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER = 20,
    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER = 21,
    CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE = 26,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER = 36,
};

/* cuBLAS's enumerations are all passed as int, and its handles and descriptors as pointers. */
typedef int CublasStatus;
typedef CublasStatus CublasGetInteger(void *handle, int *value);
typedef CublasStatus CublasGetStream(void *handle, void **stream);
typedef CublasStatus CublasGetAttribute(const void *descriptor, int attribute, void *value, size_t size_bytes,
                                        size_t *written_bytes);

/* cublasLtMatmulHeuristicResult_t. */
typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int32_t others[6];
} CublasAlgorithmNeeds;

typedef CublasStatus CublasCheckAlgorithm(void *handle, const void *operation, const void *a, const void *b,
                                          const void *c, const void *d, const void *algorithm,
                                          CublasAlgorithmNeeds *needs);

#endif
