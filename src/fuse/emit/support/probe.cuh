/* Included ahead of a program that `lathe fuse` measures or verifies. It logs to the file $LATHE_PROBE_LOG a digest of
 * everything that is copied to the host, the median time of each timed scope, and the verdicts of comparison.cuh. */
#pragma once

#ifdef __cplusplus /* the same command may build C files */

#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace lathe_probe {

enum { MOST_SCOPES = 1024, MOST_SAMPLES = 101 };

inline FILE *log_file() {
    static FILE *file = fopen(getenv("LATHE_PROBE_LOG") ? getenv("LATHE_PROBE_LOG") : "/dev/null", "a");
    return file;
}

template <class T>
inline double magnitude(const void *data, size_t bytes) {
    double sum = 0;
    for (size_t at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
        T value;
        memcpy(&value, (const char *)data + at, sizeof value);
        sum += fabs((double)value);
    }
    return sum;
}

inline cudaError_t note_copy(cudaError_t status, const void *data, size_t bytes, cudaMemcpyKind kind) {
    if (kind != cudaMemcpyDeviceToHost || getenv("LATHE_PROBE_TIMES"))
        return status;

    cudaDeviceSynchronize();
    unsigned long long hash = bytes;
    for (size_t at = 0; at < bytes; at += 8) {
        unsigned long long word = 0;
        memcpy(&word, (const char *)data + at, bytes - at < 8 ? bytes - at : 8);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 29;
    }

    fprintf(log_file(), "copy %zu %llx %.17g %.17g\n", bytes, hash, magnitude<float>(data, bytes),
            magnitude<double>(data, bytes));
    fflush(log_file());
    return status;
}

inline cudaError_t copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    return note_copy(cudaMemcpy(to, from, bytes, kind), to, bytes, kind);
}

inline cudaError_t copy_later(void *to, const void *from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream = 0) {
    return note_copy(cudaMemcpyAsync(to, from, bytes, kind, stream), to, bytes, kind);
}

struct Samples {
    float milliseconds[MOST_SAMPLES];
    int count, registers;
};

inline int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

struct Times {
    Samples scopes[MOST_SCOPES];
    Times() : scopes() {
        int device = 0, clock_khz = 0, memory_khz = 0;
        cudaDeviceProp p;
        cudaGetDevice(&device);
        cudaGetDeviceProperties(&p, device);
        cudaDeviceGetAttribute(&clock_khz, cudaDevAttrClockRate, device);
        cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, device);
        fprintf(log_file(), "device %d %d %g %d %d %zu %s\n", p.multiProcessorCount, clock_khz / 1000,
                2e-6 * memory_khz * p.memoryBusWidth / 8, p.l2CacheSize, p.regsPerMultiprocessor,
                p.sharedMemPerMultiprocessor, p.name);
    }

    ~Times() {
        for (int id = 0; id < MOST_SCOPES; id++) {
            Samples &samples = scopes[id];
            qsort(samples.milliseconds, samples.count, sizeof(float), compare_floats);
            /* The first launch loads the kernel, so of two samples the lesser counts. */
            if (samples.count)
                fprintf(log_file(), "time %d %g %d %d\n", id, 1e3 * samples.milliseconds[(samples.count - 1) / 2],
                        samples.count, samples.registers);
        }
        fflush(log_file());
    }
};

inline Times &times() {
    static Times all;
    return all;
}

struct Timer {
    Samples *samples;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    Timer(int id, cudaStream_t queue, const void *kernel = 0) : samples(0), stream(queue) {
        if (!getenv("LATHE_PROBE_TIMES") || id >= MOST_SCOPES || times().scopes[id].count == MOST_SAMPLES)
            return;

        samples = &times().scopes[id];
        cudaFuncAttributes attributes;
        if (kernel && cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess)
            samples->registers = attributes.numRegs;

        cudaEventCreate(&start);
        cudaEventCreate(&stop);
        cudaEventRecord(start, stream);
    }
    ~Timer() {
        if (!samples)
            return;

        cudaEventRecord(stop, stream);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&samples->milliseconds[samples->count++], start, stop);
        cudaEventDestroy(start);
        cudaEventDestroy(stop);
    }
};

} // namespace lathe_probe

#include "comparison.cuh"

#define cudaMemcpy(...) lathe_probe::copy(__VA_ARGS__)
#define cudaMemcpyAsync(...) lathe_probe::copy_later(__VA_ARGS__)
#define LATHE_USES(kernel, is_on) ((is_on) && !getenv("LATHE_PROBE_UNFUSED"))
#define LATHE_TIME(kernel, stream) lathe_probe::Timer lathe_timer(kernel, stream)

#endif
