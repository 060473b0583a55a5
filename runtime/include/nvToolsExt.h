/* NVTX's marks and ranges, which do nothing unless `lathe capture` is watching. */
#pragma once

#include <stdint.h>

#define NVTX_NO_PUSH_POP_TRACKING (-2)

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))

typedef uint64_t nvtxRangeId_t;

enum { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII };
enum { NVTX_PAYLOAD_UNKNOWN, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, NVTX_PAYLOAD_TYPE_INT64, NVTX_PAYLOAD_TYPE_DOUBLE };

/* Only the message is used. */
typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t colorType;
    uint32_t color;
    int32_t payloadType, reserved0;
    union {
        uint64_t ullValue;
        int64_t llValue;
        double dValue;
    } payload;
    int32_t messageType;
    union {
        const char *ascii;
    } message;
} nvtxEventAttributes_t;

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

static inline const char *__lathe_nvtx_message(const nvtxEventAttributes_t *event) {
    return event->messageType == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : "";
}

static inline int nvtxRangePushEx(const nvtxEventAttributes_t *event) {
    return nvtxRangePushA(__lathe_nvtx_message(event));
}

static inline nvtxRangeId_t nvtxRangeStartEx(const nvtxEventAttributes_t *event) {
    return nvtxRangeStartA(__lathe_nvtx_message(event));
}

static inline void nvtxMarkEx(const nvtxEventAttributes_t *event) {
    (void)event;
}

/* These name things for a profiler. */
#define nvtxNameOsThreadA(thread, name) ((void)(thread), nvtxMarkA(name))
#define nvtxNameOsThread nvtxNameOsThreadA
#define nvtxNameCategoryA nvtxNameOsThreadA
#define nvtxNameCudaDeviceA nvtxNameOsThreadA
#define nvtxNameCudaStreamA nvtxNameOsThreadA
#define nvtxNameCuStreamA nvtxNameOsThreadA

#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
