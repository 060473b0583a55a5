/* Stands in for cuBLAS, cuBLASLt, the CUDA driver and Lathe's kernels, and prints each product that reaches it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cublas.h"
#include "product.h"

/* The test makes handles and descriptors itself. A descriptor has 8 bytes for each attribute. */
typedef struct {
    int64_t math_mode, pointer_mode, stream, multiprocessors;
} Handle;

static int setting(const char *name, int otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = setting("FAKE_MAJOR", 9);
    return 0;
}

int cublasGetMathMode(Handle *handle, int *mode) {
    *mode = (int)handle->math_mode;
    return 0;
}

int cublasGetPointerMode_v2(Handle *handle, int *mode) {
    *mode = (int)handle->pointer_mode;
    return 0;
}

int cublasGetStream_v2(Handle *handle, int64_t *stream) {
    *stream = handle->stream;
    return 0;
}

int cublasGetSmCountTarget(Handle *handle, int *count) {
    *count = (int)handle->multiprocessors;
    return 0;
}

/* An algorithm is the status of its check, and the workspace that it needs. */
int cublasLtMatmulAlgoCheck(void *handle, const void *operation, const void *a, const void *b, const void *c,
                            const void *d, const int64_t *algorithm, CublasAlgorithmNeeds *needs) {
    needs->workspace_bytes = (size_t)algorithm[1];
    return (int)algorithm[0];
}

int cublasLtMatmulDescGetAttribute(const int64_t *values, int attribute, void *value, size_t size, size_t *written) {
    memcpy(value, values + attribute, *written = size);
    return 0;
}

int cublasLtMatrixLayoutGetAttribute(const int64_t *values, int attribute, void *value, size_t size, size_t *written) {
    return cublasLtMatmulDescGetAttribute(values, attribute, value, size, written);
}

static int reached(const char *name) {
    printf("{\"cublas\": \"%s\"}\n", name);
    fflush(stdout);
    return setting("FAKE_STATUS", 0);
}

int cublasLtMatmul(void) {
    return reached(__func__);
}

/* This one goes through cuBLASLt, as the real one may. */
int cublasSgemmEx(void) {
    return cublasLtMatmul();
}

#define FAKE(name)                                                                                                     \
    int name(void) {                                                                                                   \
        return reached(#name);                                                                                         \
    }
FAKE(cublasSgemm_v2)
FAKE(cublasSgemm_v2_64)
FAKE(cublasCgemm_v2)
FAKE(cublasCgemmEx)
FAKE(cublasGemmEx)
FAKE(cublasSgemmStridedBatched)
FAKE(cublasGemmStridedBatchedEx_64)

static void print_matrix(const char *name, BlasMatrix matrix) {
    printf(", \"%s\": [%zu, %ld, %ld, %d]", name, (size_t)matrix.data, matrix.pitch, matrix.stride, matrix.op);
}

Verdict lathe_blas_multiply_2(const BlasProduct *product, const BlasBudget *budget) {
    printf("{\"size\": [%ld, %ld, %ld, %ld], \"complex\": %d, \"device_scalars\": %d, \"activation\": %d, \"stream\": "
           "%zu, "
           "\"workspace\": %ld",
           product->m, product->n, product->k, product->batches, product->is_complex, product->has_device_scalars,
           product->activation, (size_t)product->stream, budget->workspace_bytes);
    printf(", \"multiprocessors\": %d", product->multiprocessors);
    print_matrix("a", product->a);
    print_matrix("b", product->b);
    print_matrix("c", product->c);
    print_matrix("d", product->d);
    print_matrix("bias", product->bias);
    puts("}");
    fflush(stdout);
    return (Verdict)setting("FAKE_VERDICT", TAKEN);
}
