/* cuBLASLt's product as a GEMM into D, which first gets a copy of C or of the bias. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cublasLt.h"
#include "runtime.h"

struct cublasLtMatmulDesc {
    cublasComputeType_t compute;
    cublasOperation_t op_a, op_b;
    cublasLtEpilogue_t epilogue;
    const void *bias;
};

struct cublasLtMatrixLayout {
    cudaDataType type;
    int rows, columns, leading, batches;
    int64_t stride;
};

struct cublasLtMatmulPreference {
    uint64_t workspace_bytes;
};

static cublasStatus_t create(void *result, const void *initial, size_t size_bytes) {
    void *object = result ? malloc(size_bytes) : NULL;
    if (!object)
        return result ? CUBLAS_STATUS_ALLOC_FAILED : CUBLAS_STATUS_INVALID_VALUE;
    *(void **)result = memcpy(object, initial, size_bytes);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set_member(void *member, size_t member_bytes, const void *value, size_t size_bytes) {
    if (!value || size_bytes != member_bytes)
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(member, value, size_bytes);
    return CUBLAS_STATUS_SUCCESS;
}

#define SET(object, member)                                                                                            \
    (object ? set_member(&object->member, sizeof object->member, value, size) : CUBLAS_STATUS_INVALID_VALUE)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    return cublasCreate(handle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    return cublasDestroy(handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *product, cublasComputeType_t compute,
                                        cudaDataType scale) {
    struct cublasLtMatmulDesc initial = {compute, .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    return scale <= CUDA_R_64F ? create(product, &initial, sizeof initial) : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t size) {
    switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
        return SET(product, op_a);
    case CUBLASLT_MATMUL_DESC_TRANSB:
        return SET(product, op_b);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
        return SET(product, epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
        return SET(product, bias);
    }
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
    return destroy(product);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
    struct cublasLtMatrixLayout initial = {type, (int)rows, (int)columns, (int)leading, .batches = 1};
    return (rows | columns | (uint64_t)leading) <= INT_MAX ? create(layout, &initial, sizeof initial)
                                                           : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t size) {
    return attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT            ? SET(layout, batches)
           : attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ? SET(layout, stride)
                                                                      : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
    return destroy(layout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
    return create(preference, &(struct cublasLtMatmulPreference){0}, sizeof **preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t size) {
    return attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? SET(preference, workspace_bytes)
                                                                 : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    return destroy(preference);
}

static cublasStatus_t check_product(cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                    cublasLtMatrixLayout_t d) {
    if (!product || !a || !b || !d || (product->op_a ? a->columns : a->rows) != d->rows ||
        (product->op_b ? b->rows : b->columns) != d->columns ||
        (product->op_a ? a->rows : a->columns) != (product->op_b ? b->columns : b->rows))
        return CUBLAS_STATUS_INVALID_VALUE;
    bool is_plain = product->epilogue == CUBLASLT_EPILOGUE_DEFAULT || product->epilogue == CUBLASLT_EPILOGUE_BIAS;
    return is_plain && d->type <= CUDA_R_64F && a->type == d->type && b->type == d->type ? CUBLAS_STATUS_SUCCESS
                                                                                         : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *found) {
    if (!handle || !c || !preference || wanted < 1 || !results || !found)
        return CUBLAS_STATUS_INVALID_VALUE;
    *results = (cublasLtMatmulHeuristicResult_t){.state = check_product(product, a, b, d)};
    *found = !results->state;
    return results->state;
}

/* Each step doubles the columns that hold the bias. */
static cudaError_t spread_bias(char *to, size_t pitch, const void *bias, size_t width, size_t columns,
                               cudaStream_t stream) {
    TRY(cudaMemcpyAsync(to, bias, columns ? width : 0, cudaMemcpyDeviceToDevice, stream));
    for (size_t done = 1; done < columns; done *= 2)
        TRY(cudaMemcpy2DAsync(to + done * pitch, pitch, to, pitch, width, MIN(done, columns - done),
                              cudaMemcpyDeviceToDevice, stream));
    return cudaSuccess;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    (void)algorithm, (void)workspace, (void)workspace_bytes;
    cublasStatus_t status = beta ? check_product(product, a_layout, b_layout, d_layout) : CUBLAS_STATUS_INVALID_VALUE;
    if (status || (status = cublasSetStream(handle, stream)))
        return status;
    static const float single_one = 1;
    static const double double_one = 1;
    bool is_double = d_layout->type == CUDA_R_64F, has_bias = product->epilogue == CUBLASLT_EPILOGUE_BIAS;
    bool reads_c = is_double ? *(const double *)beta != 0 : *(const float *)beta != 0;
    if (reads_c && (has_bias || !c_layout || c_layout->type != d_layout->type))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    size_t size = is_double ? sizeof(double) : sizeof(float), width = d_layout->rows * size;
    for (int batch = 0; batch < d_layout->batches && (has_bias || (reads_c && c != d)); batch++) {
        char *to = (char *)d + batch * d_layout->stride * size;
        if (has_bias
                ? spread_bias(to, d_layout->leading * size, product->bias, width, d_layout->columns, stream)
                : cudaMemcpy2DAsync(to, d_layout->leading * size, (const char *)c + batch * c_layout->stride * size,
                                    c_layout->leading * size, width, d_layout->columns, cudaMemcpyDefault, stream))
            return CUBLAS_STATUS_EXECUTION_FAILED;
    }
    if (has_bias)
        beta = is_double ? (const void *)&double_one : &single_one;
    return cublasGemmStridedBatchedEx(handle, product->op_a, product->op_b, d_layout->rows, d_layout->columns,
                                      product->op_a ? a_layout->rows : a_layout->columns, alpha, a, a_layout->type,
                                      a_layout->leading, a_layout->stride, b, b_layout->type, b_layout->leading,
                                      b_layout->stride, beta, d, d_layout->type, d_layout->leading, d_layout->stride,
                                      d_layout->batches, product->compute, CUBLAS_GEMM_DEFAULT);
}
