/* CUPTI's activity records, which give the GPU's own start and end of every kernel, copy and fill in the process. */
#ifndef LATHE_DEVICE_CUDA_CUPTI_H
#define LATHE_DEVICE_CUDA_CUPTI_H

#include "device/device.h"

/* Every version of the records starts like this. Only a kernel's has what follows `transfer_correlation`. */
typedef struct {
    uint32_t kind;
    char before_times[12];
    uint64_t start_ns, end_ns;
    char before_transfer_correlation[12];
    uint32_t transfer_correlation; /* a copy's or a fill's: of the call that queued it */
    char before_correlation[44];
    uint32_t correlation; /* of the call that launched it */
    uint64_t grid_id;
    const char *symbol;
    char before_node[32];
    uint64_t graph_node; /* 0 outside a graph */
} CuptiRecord;

/* Ties a call of the driver or the runtime to the id that its thread had pushed. */
typedef struct {
    uint32_t kind, external_kind;
    uint64_t external_id;
    uint32_t correlation;
} CuptiExternalRecord;

/* CUPTI asks for a buffer to put records in, and hands it back. */
typedef void CuptiBufferWanted(uint8_t **buffer, size_t *size_bytes, size_t *most_records);
typedef void CuptiBufferFilled(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t valid_bytes);

bool cupti_load(Error *err);
/* Records the work that is queued from now on, except a kernel of the given name, which may be NULL. Fails if a
 * profiler holds CUPTI. */
bool cupti_begin(const char *ignored_symbol, Error *err);
/* The step of the work that this thread queues from now on. A failure is kept for cupti_end to report. */
void cupti_set_step(uint32_t step);
/* Once that work has finished: adds its intervals, by their start, and stops recording. `timeline` may be NULL. */
bool cupti_end(Arena *arena, Timeline *timeline, Error *err);

/* In place of cupti_begin and cupti_end: hands over the record of every kernel, some time after its end, until the
 * process exits. */
typedef void (*CuptiWatcher)(const CuptiRecord *record);
bool cupti_watch_kernels(CuptiWatcher function, Error *err);

#endif
