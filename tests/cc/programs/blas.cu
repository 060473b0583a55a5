#include <cublas_v2.h>

#include "check.h"

static float *filled(int count, int period) {
    float *values = managed<float>(count);
    for (int i = 0; i < count; i++)
        values[i] = i % period - 2;
    return values;
}

int main() {
    const int m = 5, n = 4, k = 3;
    float *a = filled(k * m, 7), *b = filled(k * n, 5), *c = filled(m * n, 3), *y = filled(m, 9),
          *two = filled(5, 9) + 4;
    float one = 1, zero = 0, three = 3, dot = 0;
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
    c[0] = y[0] = NAN;
    OK(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &three, a, k, b, k, &zero, c, m));
    OK(cublasSgemv(handle, CUBLAS_OP_T, k, m, &one, a, k, b, 1, &zero, y, 1));
    OK(cublasSaxpy(handle, m, &one, c, 1, y, 1));
    OK(cublasSdot(handle, k, a, 1, b, 1, &dot));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSscal(handle, m, two, y, 1));
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, two, a, 1, b, k, two, c, m) ==
          CUBLAS_STATUS_INVALID_VALUE);
    wait_for_kernels();
    for (int i = 0; i < m * n; i++) {
        float sum = 0;
        for (int p = 0; p < k; p++)
            sum += a[i % m * k + p] * b[i / m * k + p];
        NEAR(c[i], 3 * sum, 0);
        if (i < m)
            NEAR(y[i], 8 * sum, 0);
    }
    NEAR(dot, c[0] / 3, 0);
    OK(cublasDestroy(handle));
    return verdict();
}
