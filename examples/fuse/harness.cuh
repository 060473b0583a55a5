/* What the examples share: error checks, a start field, a timer, and a digest of the result. */
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        cudaError_t status = (call);                                                                                   \
        if (status != cudaSuccess) {                                                                                   \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status));                            \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

/* A device array of numbers from `low` to `high` that depend on `seed` alone. */
static float *new_field(size_t count, unsigned seed, float low, float high) {
    float *host = (float *)malloc(count * sizeof(float)), *device;
    for (size_t i = 0; i < count; i++)
        host[i] = low + (high - low) * (float)(((unsigned)i + seed * 7919u) * 2654435761u >> 16) / 65536.0f;
    CHECK(cudaMalloc(&device, count * sizeof(float)));
    CHECK(cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice));
    free(host);
    return device;
}

static void print_digest(const char *name, const float *device, size_t count) {
    float *host = (float *)malloc(count * sizeof(float));
    CHECK(cudaMemcpy(host, device, count * sizeof(float), cudaMemcpyDeviceToHost));
    double sum = 0;
    unsigned bits = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned word;
        memcpy(&word, &host[i], sizeof word);
        bits = bits * 31 + word;
        sum += host[i];
    }
    printf("%s: mean %.6f, bits %08x\n", name, sum / count, bits);
    free(host);
}

static double seconds_when_idle() {
    CHECK(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
