/* NVTX's marks and ranges, which do nothing unless `lathe capture` is watching. */
#pragma once

#include <stdint.h>

#define NVTX_NO_PUSH_POP_TRACKING (-2)

typedef uint64_t nvtxRangeId_t;

#ifdef __cplusplus
extern "C" {
#endif
int lathe_range_push(const char *name) __attribute__((weak));
int lathe_range_pop(void) __attribute__((weak));
uint64_t lathe_range_start(const char *name) __attribute__((weak));
void lathe_range_end(uint64_t range) __attribute__((weak));
#ifdef __cplusplus
}
#endif

static inline int nvtxRangePushA(const char *name) {
    return lathe_range_push ? lathe_range_push(name) : NVTX_NO_PUSH_POP_TRACKING;
}

static inline int nvtxRangePop(void) {
    return lathe_range_pop ? lathe_range_pop() : NVTX_NO_PUSH_POP_TRACKING;
}

static inline nvtxRangeId_t nvtxRangeStartA(const char *name) {
    return lathe_range_start ? lathe_range_start(name) : 0;
}

static inline void nvtxRangeEnd(nvtxRangeId_t range) {
    if (lathe_range_end)
        lathe_range_end(range);
}

static inline void nvtxMarkA(const char *name) {
    (void)name;
}

#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
