/* Host memory behind the table of a back end, so that buffers of host functions are made and checked like any others.
 */
#include <stdlib.h>
#include <string.h>

#include "device/device.h"

static bool host_allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    (void)device;
    void *bytes = aligned_alloc(256, ROUND_UP(size_bytes + 1, 256));
    *memory = (Memory){bytes, (uint64_t)bytes, size_bytes};
    return bytes || fail(err, STATUS_BAD_INPUT, "the host has too little memory for %zu more bytes", size_bytes);
}

static void host_release(Device *device, Memory *memory) {
    (void)device;
    free(memory->handle);
}

static bool host_write(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                       Error *err) {
    (void)device, (void)err;
    memcpy((char *)to->handle + offset_bytes, bytes, size_bytes);
    return true;
}

static bool host_read(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes,
                      Error *err) {
    return host_write(device, &(Memory){.handle = bytes}, 0, (char *)from->handle + offset_bytes, size_bytes, err);
}

static bool host_copy(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
                      size_t from_offset, size_t size_bytes, Error *err) {
    (void)queue;
    return host_write(device, to, to_offset, (char *)from->handle + from_offset, size_bytes, err);
}

static bool host_fill(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
                      const void *pattern, size_t pattern_bytes, Error *err) {
    (void)device, (void)queue, (void)err;
    char *bytes = (char *)to->handle + offset_bytes;

    /* What is filled doubles with each copy. */
    memcpy(bytes, pattern, MIN(pattern_bytes, size_bytes));
    for (size_t done = pattern_bytes; done < size_bytes; done *= 2)
        memcpy(bytes + done, bytes, MIN(done, size_bytes - done));
    return true;
}

static bool host_finish(Device *device, Error *err) {
    (void)device, (void)err;
    return true;
}

const Backend host_backend = {.allocate = host_allocate,
                              .release = host_release,
                              .write = host_write,
                              .read = host_read,
                              .copy = host_copy,
                              .fill = host_fill,
                              .finish = host_finish};
