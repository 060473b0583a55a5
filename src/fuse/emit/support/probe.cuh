/* Included ahead of a program that `lathe fuse` verifies. It hands the regions' arrays and launches to the case runner,
 * and logs to the file $LATHE_PROBE_LOG:
 *
 *     check VERDICT ARRAY KERNEL...     what a region's new kernels left in an array
 *     time KERNEL OLD NEW               in seconds; with $LATHE_PROBE_TIMES, in place of the checks
 *     copy BYTES HASH FLOATS DOUBLES    of all that is copied to the host, with its magnitude as each type */
#pragma once

#ifdef __cplusplus /* the same command may build C files */

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vector>

#include "probe_calls.h"

namespace lathe_probe {

inline FILE *log_file() {
    static FILE *file = fopen(getenv("LATHE_PROBE_LOG") ? getenv("LATHE_PROBE_LOG") : "/dev/null", "a");
    return file;
}

inline bool is_timing() {
    return getenv("LATHE_PROBE_TIMES") != NULL;
}

/* What reaches the host */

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
    if (kind != cudaMemcpyDeviceToHost || is_timing())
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

/* Regions */

/* A comparison copies whole arrays several times, so only some runs of a region get one: runs 1, 2, 4, 8 and so on,
 * and the first few that are the last step of their loop, which store more. */
struct Schedule {
    size_t runs, last_steps;

    bool is_due(cudaStream_t stream, bool is_last_step) {
        cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
        if (cudaStreamIsCapturing(stream, &capture) != cudaSuccess || capture)
            return false;

        runs++;
        return !(runs & (runs - 1)) || (is_last_step && ++last_steps <= 4);
    }
};

/* No allocation holds a variable, so its size goes with its address. */
inline size_t &latest_variable_bytes() {
    static thread_local size_t bytes;
    return bytes;
}

template <class T>
inline void *address_of(const T &symbol) {
    void *address = NULL;
    cudaGetSymbolAddress(&address, symbol);
    latest_variable_bytes() = sizeof symbol;
    return address;
}

inline size_t float_bytes(const void *) {
    return 0;
}

inline size_t float_bytes(const float *) {
    return sizeof(float);
}

inline size_t float_bytes(const double *) {
    return sizeof(double);
}

/* Its launch shows the hooks which device the program uses. */
template <class Unused>
__global__ void show_device() {}

template <class Work>
inline LatheProbeWork as_work(Work &work) {
    return LatheProbeWork{[](void *context) { (*(Work *)context)(); }, &work};
}

/* One run of a region. What its new kernels have left in the arrays is judged when this goes out of scope. */
class Comparison {
    struct Array {
        const char *name;
        const void *(*locate)(); /* a new kernel may move the array to its second buffer */
        size_t float_bytes;
        bool is_stored, is_atomic;
    };

    const char *kernels;
    bool is_due;
    std::vector<Array> arrays;
    const LatheProbeCalls *runner;
    LatheProbeCase *checked;

    LatheProbeCase *open(LatheProbeWork original) const {
        std::vector<LatheProbeArray> described;
        for (const Array &array : arrays) {
            latest_variable_bytes() = 0;
            const void *pointer = array.locate();
            described.push_back(
                {pointer, latest_variable_bytes(), array.float_bytes, array.is_stored, array.is_atomic});
        }

        show_device<void><<<1, 1>>>();
        return runner ? runner->open(described.data(), described.size(), original) : NULL;
    }

    void log(const char *verdict, const Array &array) const {
        if (verdict)
            fprintf(log_file(), "check %s %s %s\n", verdict, array.name, kernels);
        fflush(log_file());
    }

  public:
    Comparison(const char *kernel_numbers, bool is_wanted) : kernels(kernel_numbers), is_due(is_wanted), checked() {
        static const void *const calls = dlsym(dlopen(NULL, RTLD_LAZY), LATHE_PROBE_CALLS_NAME);
        runner = (const LatheProbeCalls *)calls;
    }

    template <class Element>
    void watch(const char *name, const void *(*locate)(), bool is_stored, bool is_atomic) {
        if (is_due)
            arrays.push_back(Array{name, locate, float_bytes((const Element *)0), is_stored, is_atomic});
    }

    template <class Launches>
    void expect(Launches launches) {
        if (!is_due || is_timing())
            return;

        checked = open(as_work(launches));
        if (checked)
            runner->expect(checked);
        for (size_t i = 0; !checked && i < arrays.size(); i++)
            log("unknown", arrays[i]);
    }

    /* Runs launches for the sake of their own comparisons. */
    template <class Launches>
    void rehearse(Launches launches) {
        if (checked)
            runner->rehearse(checked, as_work(launches));
    }

    /* `fused` must leave each array in the buffer where it was. */
    template <class Originals, class Fused>
    void race(int kernel, Originals originals, Fused fused) {
        LatheProbeCase *timed = is_due && is_timing() ? open(as_work(originals)) : NULL;
        if (!timed)
            return;

        double seconds[2];
        runner->race(timed, as_work(fused), seconds);
        runner->close(timed);
        fprintf(log_file(), "time %d %g %g\n", kernel, seconds[0], seconds[1]);
        fflush(log_file());
    }

    ~Comparison() {
        if (!checked)
            return;

        for (size_t i = 0; i < arrays.size(); i++)
            log(runner->judge(checked, i, arrays[i].locate()), arrays[i]);
        runner->close(checked);
    }
};

} // namespace lathe_probe

#define LATHE_COMPARES
#define cudaMemcpy(...) lathe_probe::copy(__VA_ARGS__)
#define cudaMemcpyAsync(...) lathe_probe::copy_later(__VA_ARGS__)

#endif
