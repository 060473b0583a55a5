#include "hooks/cuda/timing.h"

#include <stdlib.h>

#include "capture/ledger.h"
#include "device/cuda/cupti.h"

enum { REMEMBERED_CALLS = 1 << 20 };

/* A launch's number, with its epoch in the lowest bit. */
static _Atomic uint64_t *calls;

void cuda_note_timed_call(uint32_t correlation, uint64_t number) {
    if (calls)
        calls[correlation % REMEMBERED_CALLS] = number << 1 | ledger_shared()->epoch;
}

static void add_time(const CuptiRecord *record) {
    uint64_t call = calls[record->correlation % REMEMBERED_CALLS], number = call >> 1;
    bool has_times = record->start_ns && record->end_ns >= record->start_ns;
    if (!number || (call & 1) != ledger_shared()->epoch || !record->symbol || !has_times)
        return;

    KernelTally *kernel = ledger_kernel(record->symbol);
    if (!kernel)
        return;

    /* Records arrive in about the order of their launches. */
    if (record->graph_node)
        number = kernel->timed_count + 1;
    ledger_add_time(kernel, number, record->end_ns - record->start_ns);

    /* A conditional node's kernels, and those that kernels launch, are seen only here. */
    if (kernel->timed_count > kernel->launch_count) {
        kernel->launch_count++;
        kernel->graph_launch_count += record->graph_node != 0;
    }
}

bool cuda_start_timing(Error *err) {
    calls = calloc(REMEMBERED_CALLS, sizeof *calls);
    if (!calls)
        return fail_errno(err, "cannot make room for their times");
    return cupti_load(err) && cupti_watch_kernels(add_time, err);
}
