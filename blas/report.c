#include "report.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "original.h"

static const char *const reasons[VERDICT_COUNT] = {
    [PASSED_TYPE] = "went to cuBLAS: not FP32 or complex FP32",
    [PASSED_ARITHMETIC] = "went to cuBLAS: the caller chose the arithmetic (such as TF32 or pedantic) or the algorithm",
    [PASSED_FEATURE] = "went to cuBLAS: an epilogue, layout or scaling that Lathe lacks",
    [PASSED_ARGUMENTS] = "went to cuBLAS: empty, invalid or unusual arguments",
    [PASSED_SLOWER] = "went to cuBLAS: too small or too thin to gain",
    [PASSED_LESS_ACCURATE] = "went to cuBLAS: so short a sum, or so few rows or columns, that it is more accurate",
    [PASSED_DEVICE] = "went to cuBLAS: the current device is not a Hopper GPU",
    [PASSED_WORKSPACE] = "went to cuBLAS: the workspace did not fit",
    [PASSED_NO_KERNELS] = "went to cuBLAS: Lathe's kernels could not be built or loaded",
    [LAUNCH_FAILED] = "failed to launch",
};

static _Atomic uint64_t counts[VERDICT_COUNT];

void count_call(Verdict verdict) {
    atomic_fetch_add_explicit(&counts[verdict], 1, memory_order_relaxed);
}

EXPORTED uint64_t lathe_blas_calls_taken(void) {
    return counts[TAKEN];
}

static void forget_counts(void) {
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        counts[verdict] = 0;
}

/* A forked child reports only its own calls. */
__attribute__((constructor)) static void start_counting(void) {
    pthread_atfork(NULL, NULL, forget_counts);
}

__attribute__((destructor)) static void print_report(void) {
    uint64_t total = 0;
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        total += counts[verdict];

    const char *wanted = getenv("LATHE_BLAS_REPORT");
    if (total == 0 || (wanted && equal(wanted, "0")))
        return;

    fprintf(stderr, "lathe: took %" PRIu64 " of %" PRIu64 " matrix products from cuBLAS\n", counts[TAKEN], total);
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (verdict != TAKEN && counts[verdict])
            fprintf(stderr, "lathe:   %" PRIu64 " %s\n", counts[verdict], reasons[verdict]);
}
