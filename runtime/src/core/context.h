/* The devices as the program numbers them, and which one each thread uses. */
#ifndef LATHE_RUNTIME_CORE_CONTEXT_H
#define LATHE_RUNTIME_CORE_CONTEXT_H

#include "core/lock.h"
#include "device/translated/translated.h"

#define EXPORT __attribute__((visibility("default")))

enum { MAX_DEVICES = 16, MAX_QUEUES = 33 };

/* One of a device's queues; see queue.h. The counts are of the pieces of work that it has been given. */
typedef struct {
    DeviceQueue *handle; /* NULL for the main queue, and for one that is not open */
    unsigned stream_count;
    uint64_t issued, completed;
    DeviceEvent *tail; /* recorded when `issued` was `tail_issued` */
    uint64_t tail_issued;

    uint64_t blocking_issued; /* `issued` after the last work that the default stream has to wait for */
    uint64_t kernels_issued;  /* `issued` after the last kernel */
    uint64_t seen_by_main;    /* how much of this queue's work the main queue has been made to wait for */
    uint64_t seen_of_main;    /* and the reverse */
} WorkQueue;

typedef struct {
    DeviceInfo info;
    int ordinal;
    Device *device;    /* NULL until it is needed */
    bool is_adopted;   /* the device is another owner's, who queues work on it too */
    unsigned resets;   /* what was loaded before a cudaDeviceReset is gone after it */
    cudaError_t fault; /* a kernel's, which every later call returns */
    size_t allocated_bytes;

    WorkQueue queues[MAX_QUEUES]; /* the main queue comes first */
    unsigned queue_count;         /* that are open */
    bool has_one_queue;           /* all streams share the main queue */
    bool has_host_transfers;      /* a queued copy may still read or write host memory */
    WorkQueue *cooperative_queue; /* that got the last cooperative launch */

    unsigned flags;
    enum cudaFuncCache cache_preference;
    enum cudaSharedMemConfig bank_preference;
} Context;

int context_count(void);
cudaError_t context_find(int ordinal, Context **context);
Context *context_current(void);
cudaError_t context_make_current(int ordinal);

cudaError_t context_open(Context *context);
/* Returns the context to its state before it was opened. The caller closes the device. */
void context_clear(Context *context);
/* Makes another owner's device the only one. */
void context_adopt(Device *device);

/* The code for a failed call to the back end, which may have met a kernel's fault. Every later call returns it too. */
cudaError_t context_failure(Context *context, const Error *err);

cudaError_t context_allocate(Context *context, size_t size_bytes, Memory *memory);
void context_release(Context *context, Memory *memory);

static inline Memory memory_at(const void *address, size_t size_bytes) {
    return (Memory){.address = (uintptr_t)address, .size_bytes = size_bytes};
}

#endif
