/* What the process of a Python callable does around each call: timing it, and copying to and from lent memory. */
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "api/python/binding.h"
#include "device/cuda/sharing.h"

enum { HOST = -1, MOST_DEVICES = 64, POISON_BYTE = 0xFF };

static struct {
    pthread_mutex_t lock;
    Device *devices[MOST_DEVICES];
} opened = {PTHREAD_MUTEX_INITIALIZER};

/* A device stays open for good, like the context that the user's libraries share with it. */
static Device *cuda_device(int number, Error *err) {
    if (number < 0 || number >= MOST_DEVICES) {
        fail(err, STATUS_BAD_INPUT, "there is no device cuda:%d", number);
        return NULL;
    }

    pthread_mutex_lock(&opened.lock);
    DeviceInfo info;
    if (!opened.devices[number] && device_select((DeviceChoice){ECOSYSTEM_CUDA, -1, number}, LANGUAGE_CUDA, &info, err))
        opened.devices[number] = device_open(&info, err);
    Device *device = opened.devices[number];
    pthread_mutex_unlock(&opened.lock);
    return device;
}

static bool copy_and_wait(Device *device, const AddressCopy *copies, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!cuda_copy_between(device, copies[i].to, copies[i].from, copies[i].size_bytes, err))
            return false;
    return !count || device->backend->finish(device, err);
}

const char *lathe_py_copy(int number, const AddressCopy *copies, size_t count) {
    Error err;
    void *context = cuda_save_context();
    Device *device = cuda_device(number, &err);
    bool ok = device && device->backend->finish(device, &err) && copy_and_wait(device, copies, count, &err);
    cuda_restore_context(context);
    return message_unless(ok, &err);
}

const char *lathe_py_poison(int number, uint64_t address, size_t size_bytes) {
    if (number == HOST) {
        memset((void *)(uintptr_t)address, POISON_BYTE, size_bytes);
        return NULL;
    }

    Error err;
    void *context = cuda_save_context();
    Device *device = cuda_device(number, &err);
    Memory memory = {.address = address, .size_bytes = size_bytes};
    bool ok = device && device->backend->fill(device, NULL, &memory, 0, size_bytes, &(uint8_t){POISON_BYTE}, 1, &err);
    ok = ok && device->backend->finish(device, &err);
    cuda_restore_context(context);
    return message_unless(ok, &err);
}

static _Thread_local struct timespec host_start;

const char *lathe_py_timer_start(int number, bool gate) {
    if (number == HOST) {
        clock_gettime(CLOCK_MONOTONIC, &host_start);
        return NULL;
    }

    Error err;
    void *context = cuda_save_context();
    Device *device = cuda_device(number, &err);
    bool ok = device && device->backend->timer_start(device, gate, &err);
    cuda_restore_context(context);
    return message_unless(ok, &err);
}

/* From the first start to the last end, on whichever stream. */
static bool stop_device_timer(Device *device, Measurement *measurement, Error *err) {
    Arena arena = {0};
    Timeline timeline = {0};
    bool ok = device->backend->timer_stop(device, &arena, &timeline, err);

    uint64_t start_ns = UINT64_MAX, end_ns = 0;
    LIST_EACH (interval, timeline.intervals) {
        start_ns = MIN(start_ns, interval->start_ns);
        end_ns = MAX(end_ns, interval->end_ns);
    }
    *measurement = (Measurement){(double)(end_ns - MIN(start_ns, end_ns)), timeline.method};
    arena_free(&arena);
    return ok;
}

const char *lathe_py_timer_stop(int number, const AddressCopy *copies, size_t count, Measurement *measurement) {
    if (number == HOST) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        double elapsed_ns = 1e9 * (double)(now.tv_sec - host_start.tv_sec) + (double)(now.tv_nsec - host_start.tv_nsec);
        *measurement = (Measurement){elapsed_ns, "host-clock"};
        return NULL;
    }

    Error err;
    void *context = cuda_save_context();
    Device *device = cuda_device(number, &err);
    bool ok = device && stop_device_timer(device, measurement, &err) && copy_and_wait(device, copies, count, &err);
    cuda_restore_context(context);
    return message_unless(ok, &err);
}

json_t *verb_map(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    uint64_t address = 0;
    void *context = cuda_save_context();
    Device *device = cuda_device((int)json_get_integer(request, "device"), err);
    bool ok = device && cuda_map_memory(device, json_get_string(request, "handle"), &address, err);
    cuda_restore_context(context);
    return ok ? json_integer((json_int_t)address) : NULL;
}

json_t *verb_unmap(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    void *context = cuda_save_context();
    Device *device = cuda_device((int)json_get_integer(request, "device"), err);
    if (device)
        cuda_unmap_memory(device, (uint64_t)json_get_integer(request, "address"));
    cuda_restore_context(context);
    return device ? json_null() : NULL;
}
