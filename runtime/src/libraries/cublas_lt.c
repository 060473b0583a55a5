/* cuBLASLt's product as a GEMM with an addend and a bias. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cublasLt.h"
#include "libraries/blas.h"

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
    if (!result)
        return CUBLAS_STATUS_INVALID_VALUE;
    void *object = malloc(size_bytes);
    if (!object)
        return CUBLAS_STATUS_ALLOC_FAILED;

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
    if (scale > CUDA_R_16F)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return create(product, &initial, sizeof initial);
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
    if ((rows | columns | (uint64_t)leading) > INT_MAX)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return create(layout, &initial, sizeof initial);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t size) {
    switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
        return SET(layout, batches);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
        return SET(layout, stride);
    }
    return CUBLAS_STATUS_NOT_SUPPORTED;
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
    if (attribute != CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return SET(preference, workspace_bytes);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
    return destroy(preference);
}

static BlasOperand operand_of(const void *pointer, cublasLtMatrixLayout_t layout, cublasOperation_t operation) {
    return (BlasOperand){pointer, layout->type,    layout->rows,   layout->columns,
                         1,       layout->leading, layout->stride, operation != CUBLAS_OP_N};
}

static cublasStatus_t check_product(cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                    cublasLtMatrixLayout_t d) {
    if (!product || !a || !b || !d)
        return CUBLAS_STATUS_INVALID_VALUE;

    BlasOperand left = blas_as_used(operand_of(NULL, a, product->op_a));
    BlasOperand right = blas_as_used(operand_of(NULL, b, product->op_b));
    if (left.rows != d->rows || right.columns != d->columns || left.columns != right.rows)
        return CUBLAS_STATUS_INVALID_VALUE;

    bool is_plain = product->epilogue == CUBLASLT_EPILOGUE_DEFAULT || product->epilogue == CUBLASLT_EPILOGUE_BIAS;
    if (!is_plain || !blas_multiplies_types(product->compute, a->type, b->type, d->type))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return CUBLAS_STATUS_SUCCESS;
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

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    (void)algorithm, (void)workspace, (void)workspace_bytes;
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cublasStatus_t status = check_product(product, a_layout, b_layout, d_layout);
    if (status)
        return status;

    BlasCall call = {.alpha_pointer = alpha,
                     .beta_pointer = beta,
                     .a = operand_of(a, a_layout, product->op_a),
                     .b = operand_of(b, b_layout, product->op_b),
                     .out = operand_of(d, d_layout, CUBLAS_OP_N),
                     .batches = d_layout->batches};
    if (c && c != d && c_layout) {
        if (c_layout->type != d_layout->type)
            return CUBLAS_STATUS_NOT_SUPPORTED;
        call.addend = operand_of(c, c_layout, CUBLAS_OP_N);
    }
    if (product->epilogue == CUBLASLT_EPILOGUE_BIAS)
        call.bias = (BlasOperand){product->bias, d_layout->type, d_layout->rows, d_layout->columns, .row_step = 1};

    /* A cuBLAS handle may serve here too, and its stream and pointer mode do not count. */
    struct cublasContext settings = {.stream = stream};
    return blas_multiply(&settings, product->compute, call);
}
