/* What the self-checking programs share. They are plain CUDA, so that nvcc can confirm what they expect. */
#pragma once

#include <math.h>
#include <stdio.h>

static int failures;

#define CHECK(...) ((__VA_ARGS__) ? 0 : (failures++, printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__)))
#define OK(...) CHECK((__VA_ARGS__) == 0)
/* Also clears the error. */
#define FAILS(code, ...) (CHECK((__VA_ARGS__) == code), CHECK(cudaGetLastError() == code))
#define NEAR(value, expected, tolerance)                                                                               \
    (fabs((double)(value) - (expected)) <= (tolerance)                                                                 \
         ? 0                                                                                                           \
         : (failures++, printf("%s:%d: %s is %.17g, not %.17g\n", __FILE__, __LINE__, #value, (double)(value),         \
                               (double)(expected))))

template <class T>
static T *managed(size_t count) {
    T *values = NULL;
    OK(cudaMallocManaged(&values, count * sizeof(T)));
    for (size_t i = 0; i < count; i++)
        values[i] = T();
    return values;
}

static void wait_for_kernels() {
    OK(cudaGetLastError());
    OK(cudaDeviceSynchronize());
}

static int verdict() {
    puts(failures ? "failed" : "passed");
    return failures != 0;
}
