/* CUDA's one flat global memory, made of OpenCL buffers.
 *
 * A window is a range of addresses behind which lies one buffer, and allocations are carved from windows. So a pointer
 * is a plain number that can be stored anywhere. Most programs have one window; more open when it is as large as the
 * device lets a buffer be, or for allocations at given addresses. */
#ifndef LATHE_DEVICE_TRANSLATED_ADDRESS_SPACE_H
#define LATHE_DEVICE_TRANSLATED_ADDRESS_SPACE_H

#include "device/opencl/opencl.h"
#include "translate/translate.h"

typedef struct {
    uint64_t start, end;
} AddressRange;

typedef LIST(AddressRange) AddressRanges; /* sorted */

typedef struct {
    uint64_t base, size_bytes;
    cl_mem buffer;
    uint64_t buffer_bytes; /* where the host's memory is not shared, it grows by copying */
    void *host;            /* at `base`, unless the window was placed */
    size_t host_bytes;
    bool is_placed;
} Window;

typedef struct {
    OpenClDevice *device;
    bool shares_host_memory, serves_application;
    uint64_t max_window_bytes;

    Arena arena;
    Window windows[MAX_WINDOWS];
    unsigned window_count;
    AddressRanges allocations, holes;
    uint64_t allocated_bytes, change_count;
} AddressSpace;

bool address_space_allocate(AddressSpace *space, size_t size_bytes, uint64_t *address, Error *err);
bool address_space_allocate_at(AddressSpace *space, uint64_t address, size_t size_bytes, Error *err);
void address_space_release(AddressSpace *space, uint64_t address);
/* NULL if none holds the address. */
const AddressRange *address_space_allocation_at(const AddressSpace *space, uint64_t address);
/* The buffer that holds all of the range, or NULL. */
cl_mem address_space_find(const AddressSpace *space, uint64_t address, size_t size_bytes, size_t *offset_bytes,
                          Error *err);
bool address_space_write(AddressSpace *space, uint64_t address, const void *bytes, size_t size_bytes, Error *err);
bool address_space_read(AddressSpace *space, uint64_t address, void *bytes, size_t size_bytes, Error *err);
bool address_space_fill(AddressSpace *space, uint64_t address, size_t size_bytes, const void *pattern,
                        size_t pattern_bytes, Error *err);
/* The queue must be idle. */
void address_space_close(AddressSpace *space);

#endif
