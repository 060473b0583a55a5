/* NVTX's marks and ranges, which do nothing without NVIDIA's profilers, there as here. */
#pragma once

#include <stdint.h>

#define NVTX_NO_PUSH_POP_TRACKING (-2)

typedef uint64_t nvtxRangeId_t;

static inline int nvtxRangePushA(const char *name) {
    (void)name;
    return NVTX_NO_PUSH_POP_TRACKING;
}

static inline int nvtxRangePop(void) {
    return NVTX_NO_PUSH_POP_TRACKING;
}

static inline nvtxRangeId_t nvtxRangeStartA(const char *name) {
    (void)name;
    return 0;
}

static inline void nvtxRangeEnd(nvtxRangeId_t range) {
    (void)range;
}

static inline void nvtxMarkA(const char *name) {
    (void)name;
}

#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
