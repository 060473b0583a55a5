/* cuBLAS against plain loops, with the edge cases that BLAS defines. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <initializer_list>

#include "check.h"

static cublasHandle_t handle;
static const float zero = 0, one = 1, two = 2, three = 3;
static const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;

template <class Element = float>
static Element *filled(int count, int period) {
    Element *values = managed<Element>(count);
    for (int i = 0; i < count; i++)
        values[i] = float(i % period - 2);
    return values;
}

template <class Element = float>
static Element *listed(std::initializer_list<double> list) {
    wait_for_kernels();
    Element *values = managed<Element>(list.size()), *next = values;
    for (double value : list)
        *next++ = value;
    return values;
}

static bool holds(const float *values, std::initializer_list<float> expected) {
    wait_for_kernels();
    for (float each : expected)
        if (*values++ != each)
            return false;
    return true;
}

static void increments() {
    float *x = listed({5, 6, 7, 8}), *y = listed({1, 2, 3, 4}), dot = 0;
    OK(cublasSaxpy(handle, 3, &one, x, 0, y, 1));
    CHECK(holds(y, {6, 7, 8, 4}));
    OK(cublasScopy(handle, 2, x, -2, y, 1));
    CHECK(holds(y, {7, 5, 8, 4}));
    OK(cublasSaxpy(handle, 2, &two, x, 1, y, -3));
    CHECK(holds(y, {19, 5, 8, 14}));
    OK(cublasSdot(handle, 3, x, -1, y, 0, &dot));
    CHECK(dot == 18 * 19);
    OK(cublasSswap(handle, 2, x, 1, y + 2, -1));
    CHECK(holds(x, {14, 8, 7, 8}) && holds(y, {19, 5, 6, 5}));

    OK(cublasSscal(handle, 4, &two, y, 0));
    OK(cublasSscal(handle, -1, &two, y, 1));
    OK(cublasSaxpy(handle, -1, &two, x, 1, y, 1));
    OK(cublasSaxpy(handle, 1, &zero, listed({NAN}), 1, y, 1));
    CHECK(holds(y, {19, 5, 6, 5}));
}

static float norm_of(std::initializer_list<double> list) {
    float norm = -1;
    OK(cublasSnrm2(handle, list.size(), listed(list), 1, &norm));
    return norm;
}

static void reductions() {
    NEAR(norm_of({3e20, 4e20}), 5e20, 1e15);
    NEAR(norm_of({3e-30, 4e-30}), 5e-30, 1e-35);
    NEAR(norm_of({3, 1e-30, -4}), 5, 1e-6);
    CHECK(isnan(norm_of({1, NAN})) && isinf(norm_of({1, INFINITY})));

    double wide = 0;
    OK(cublasDnrm2(handle, 2, listed<double>({3e200, 4e200}), 1, &wide));
    NEAR(wide, 5e200, 1e186);

    float *many = filled(300000, 5), result = -1;
    int position = -1;
    OK(cublasSnrm2(handle, 300000, many, 1, &result));
    NEAR(result, sqrt(600000.0), 1e-3);
    OK(cublasSasum(handle, 1000, many, 1, &result));
    CHECK(result == 1200);
    OK(cublasIsamax(handle, 299999, many + 1, 1, &position));
    CHECK(position == 4);
    OK(cublasIsamin(handle, 300000, many, 1, &position));
    CHECK(position == 3);
    OK(cublasIsamax(handle, 3, listed({5, NAN, 7}), 1, &position));
    CHECK(position == 3);
    OK(cublasIsamax(handle, 4, listed({1.0f, NAN, 5.0f, 2.0f}), 1, &position));
    CHECK(position == 3);

    for (int increment : {0, -1}) {
        result = -1;
        OK(cublasSasum(handle, 2, many, increment, &result));
        CHECK(result == 0);
    }
    result = -1;
    OK(cublasSnrm2(handle, -2, many, 1, &result));
    CHECK(result == 0);
}

static void matrices_and_vectors() {
    float *a = listed({1, 2, 3, 4}), *x = listed({1, 10}), *y = listed({NAN, 7});
    OK(cublasSgemv(handle, T, 2, 2, &one, a, 2, x, -1, &zero, y, -1));
    CHECK(holds(y, {34, 12}));
    CHECK(cublasSgemv(handle, N, 2, 2, &one, a, 1, x, 1, &zero, y, 1) == CUBLAS_STATUS_INVALID_VALUE);
    OK(cublasSgemv(handle, N, 2, 2, &one, a, 2, x, 0, &one, y, 1));
    OK(cublasSgemv(handle, N, 2, 0, &one, a, 2, x, 1, &zero, y, 1));
    OK(cublasSgemv(handle, N, 2, 1, &zero, listed({NAN, NAN}), 2, x, 1, &two, y, 1));
    CHECK(holds(y, {76, 36}));

    OK(cublasSger(handle, 2, 2, &two, x, 1, x, -1, a, 2));
    CHECK(holds(a, {21, 202, 5, 24}));
    float *c = listed({1, 2, 3, 4});
    OK(cublasSgeam(handle, T, N, 2, 2, &one, a, 2, &two, c, 2, c, 2));
    CHECK(holds(c, {23, 9, 208, 32}));
}

static void products_without_terms() {
    float *spoiled = listed({NAN, NAN, NAN, NAN}), *c = listed({1, 2, 3, 4});
    OK(cublasSgemm(handle, N, N, 2, 2, 0, &one, spoiled, 2, spoiled, 1, &two, c, 2));
    OK(cublasSgemm(handle, N, N, 2, 2, 2, &zero, spoiled, 2, spoiled, 2, &three, c, 2));
    CHECK(holds(c, {6, 12, 18, 24}));
    OK(cublasSgemm(handle, N, N, 2, 2, 2, &zero, c, 2, c, 2, &zero, spoiled, 2));
    CHECK(holds(spoiled, {0, 0, 0, 0}));
    CHECK(cublasSgemm(handle, N, N, 2, 2, 2, &one, c, 1, c, 2, &one, spoiled, 2) == CUBLAS_STATUS_INVALID_VALUE);
}

const int m = 8, n = 4, k = 16;

/* Element `i` of the product of the transpose of a with b. */
template <class Element>
static float product_at(const Element *a, const Element *b, int i) {
    float sum = 0;
    for (int p = 0; p < k; p++)
        sum += (float)a[i % m * k + p] * (float)b[i / m * k + p];
    return sum;
}

static void batches() {
    float *a = filled(3 * k * m, 7), *b = filled(k * n, 5), *c = filled(3 * m * n, 3), *factors = listed({3, 0});
    c[0] = NAN;
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSgemmStridedBatched(handle, T, N, m, n, k, factors, a, k, k * m, b, k, 0, factors + 1, c, m, m * n, 3));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    wait_for_kernels();
    for (int i = 0; i < 3 * m * n; i++)
        NEAR(c[i], 3 * product_at(a + i / (m * n) * k * m, b, i % (m * n)), 0);

    for (int shift : {0, 1}) { /* evenly spaced, and not */
        float **pointers = managed<float *>(9);
        for (int i = 0; i < 3; i++) {
            pointers[i] = a + (i + shift) % 3 * k * m;
            pointers[3 + i] = b;
            pointers[6 + i] = c + i * m * n;
        }
        OK(cublasSgemmBatched(handle, T, N, m, n, k, &one, pointers, k, pointers + 3, k, &zero, pointers + 6, m, 3));
        wait_for_kernels();
        for (int i = 0; i < 3 * m * n; i++)
            NEAR(c[i], product_at(pointers[i / (m * n)], b, i % (m * n)), 0);
    }
}

static void narrow_products() {
    __half *a = filled<__half>(k * m, 7), *b = filled<__half>(k * n, 5), *c = filled<__half>(m * n, 3);
    const __half alpha = 2.0F, beta = 1.0F;
    __nv_bfloat16 *left = filled<__nv_bfloat16>(k * m, 7), *right = filled<__nv_bfloat16>(k * n, 5);
    float *wide = filled(m * n, 3);
    OK(cublasHgemm(handle, T, N, m, n, k, &alpha, a, k, b, k, &beta, c, m));
    OK(cublasGemmEx(handle, T, N, m, n, k, &two, left, CUDA_R_16BF, k, right, CUDA_R_16BF, k, &one, wide, CUDA_R_32F, m,
                    CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    wait_for_kernels();
    for (int i = 0; i < m * n; i++) {
        NEAR((float)c[i], 2 * product_at(a, b, i) + i % 3 - 2, 0);
        NEAR(wide[i], (float)c[i], 0);
    }
}

static void product_with_bias() {
    float *a = filled(k * m, 7), *b = filled(k * n, 5), *c = filled(m * n, 3), *d = filled(m * n, 2);
    float *bias = filled(m, 9);
    cublasLtHandle_t light;
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t a_layout, b_layout, c_layout;
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    OK(cublasLtCreate(&light));
    OK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &T, sizeof T));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    OK(cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_32F, k, m, k));
    OK(cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_32F, k, n, k));
    OK(cublasLtMatrixLayoutCreate(&c_layout, CUDA_R_32F, m, n, m));

    OK(cublasLtMatmul(light, product, &one, a, a_layout, b, b_layout, &two, c, c_layout, d, c_layout, NULL, NULL, 0,
                      0));
    wait_for_kernels();
    for (int i = 0; i < m * n; i++)
        NEAR(d[i], product_at(a, b, i) + 2 * c[i] + bias[i % m], 0);
}

/* The lower triangle holds what must not be read. */
static void triangular_systems() {
    const float *a = listed({2, NAN, 1, 4});
    float *left = listed({4, 8}), *rows = listed({2, 9, 4, 2});
    OK(cublasStrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_NON_UNIT, 2, 1, &two, a, 2, left,
                   2));
    CHECK(holds(left, {2, 4}));
    OK(cublasStrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, T, CUBLAS_DIAG_UNIT, 2, 1, &one, a, 2, left, 2));
    CHECK(holds(left, {2, 2}));

    float **pointers = managed<float *>(4);
    pointers[0] = pointers[1] = (float *)a;
    pointers[2] = rows;
    pointers[3] = rows + 2;
    OK(cublasStrsmBatched(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, N, CUBLAS_DIAG_NON_UNIT, 1, 2, &one,
                          pointers, 2, pointers + 2, 1, 2));
    CHECK(holds(rows, {1, 2, 2, 0}));
}

int main() {
    OK(cublasCreate(&handle));
    increments();
    reductions();
    matrices_and_vectors();
    products_without_terms();
    batches();
    triangular_systems();
    narrow_products();
    product_with_bias();
    OK(cublasDestroy(handle));
    return verdict();
}
