/* Every call waits for its own work, since the application's queue may be ordered against no other. */
#include "apply/app_device.h"

#include <string.h>

#include "base/clock.h"

typedef struct {
    Device device;
    AppQueue queue;
    LiveDevice live;

    bool is_timing;
    Arena timer_arena;
    Timeline timeline;
} AppDevice;

static AppDevice *opened;

static const AppQueue *queue_of(Device *device) {
    return &((AppDevice *)device)->queue;
}

static Place place_in(const Memory *memory, size_t offset_bytes) {
    return (Place){NULL, memory->address + offset_bytes};
}

static bool finish(Device *device, Error *err) {
    return queue_of(device)->backend->wait(queue_of(device), err);
}

/* Memory */

static bool allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    Place place;
    if (!queue_of(device)->backend->allocate(queue_of(device), size_bytes, &place, err))
        return false;

    *memory = app_memory((Allocation){place, size_bytes});
    return true;
}

static void release(Device *device, Memory *memory) {
    queue_of(device)->backend->release(queue_of(device), (Allocation){place_in(memory, 0), memory->size_bytes});
}

static bool write_memory(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                         Error *err) {
    return queue_of(device)->backend->write(queue_of(device), place_in(to, offset_bytes), bytes, size_bytes, err);
}

static bool read_memory(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    return queue_of(device)->backend->read(queue_of(device), place_in(from, offset_bytes), bytes, size_bytes, err);
}

static bool transfer(Device *device, AppTransfer description, Error *err) {
    description.queue = *queue_of(device);
    return description.queue.backend->transfer(&description, err) && finish(device, err);
}

static bool copy(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
                 size_t from_offset, size_t size_bytes, Error *err) {
    (void)queue;
    AppTransfer description = {TRANSFER_COPY, .to = place_in(to, to_offset), place_in(from, from_offset), size_bytes};
    return transfer(device, description, err);
}

static bool fill(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
                 const void *pattern, size_t pattern_bytes, Error *err) {
    (void)queue;
    AppTransfer description = {TRANSFER_FILL, .to = place_in(to, offset_bytes), .size_bytes = size_bytes,
                               .width = (unsigned)pattern_bytes};
    memcpy(&description.value, pattern, pattern_bytes);
    return transfer(device, description, err);
}

/* The runner's own kernels */

static Module *load(Device *device, const ModuleSource *source, Text *log, Error *err) {
    (void)log;
    return queue_of(device)->backend->load(queue_of(device), source, err);
}

static Kernel *find_kernel(Device *device, Module *module, const char *symbol, Error *err) {
    return queue_of(device)->backend->find_kernel(queue_of(device), module, symbol, err);
}

static bool launch(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err) {
    (void)queue;
    AppArgument arguments[count + 1];
    uint64_t addresses[count + 1];
    for (size_t i = 0; i < count; i++) {
        arguments[i] = (AppArgument){ARG_BYTES, args[i].bytes, args[i].size_bytes};
        if (args[i].kind == ARG_MEMORY) {
            addresses[i] = args[i].memory->address + args[i].offset_bytes;
            arguments[i] = (AppArgument){ARG_BYTES, &addresses[i], sizeof addresses[i]};
        }
    }

    AppLaunch description = {*queue_of(device), &(AppKernel){kernel}, *shape, arguments, count};
    return description.queue.backend->launch(&description, err) && finish(device, err);
}

/* The timer. It waits for each step, and reads the host's clock: what a step costs an application includes its launches
 * and its waits, and a profiler's interface would slow those down. */

static uint64_t now_ns(void) {
    return (uint64_t)(1e9 * clock_seconds());
}

static void begin_interval(AppDevice *own, uint32_t step) {
    LIST_PUSH(&own->timer_arena, own->timeline.intervals, (Interval){now_ns(), 0, step});
}

static bool end_interval(AppDevice *own, Error *err) {
    bool ok = queue_finish(&own->queue, err);
    own->timeline.intervals.items[own->timeline.intervals.count - 1].end_ns = now_ns();
    return ok;
}

static bool timer_start(Device *device, bool gate, Error *err) {
    AppDevice *own = (AppDevice *)device;
    (void)gate;
    if (!finish(device, err))
        return false;

    own->is_timing = true;
    own->timeline.intervals.count = 0;
    begin_interval(own, 0);
    return true;
}

static void timer_step(Device *device, uint32_t step) {
    AppDevice *own = (AppDevice *)device;
    Error ignored; /* the wait after the last step reports a fault */
    if (!own->is_timing || !step)
        return;

    end_interval(own, &ignored);
    begin_interval(own, step);
}

static bool timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err) {
    AppDevice *own = (AppDevice *)device;
    bool ok = end_interval(own, err);
    own->is_timing = false;

    *timeline = (Timeline){"waits"};
    LIST_EACH (interval, own->timeline.intervals)
        LIST_PUSH(arena, timeline->intervals, *interval);
    return ok;
}

static const Backend app_backend = {
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .copy = copy,
    .fill = fill,
    .load = load,
    .find_kernel = find_kernel,
    .launch = launch,
    .finish = finish,
    .timer_start = timer_start,
    .timer_step = timer_step,
    .timer_stop = timer_stop,
};

/* Of a device that is not described, the runner assumes nothing: it does on the host what it would do by kernels. */
static DeviceInfo describe(const AppQueue *queue) {
    DeviceInfo info = {queue->backend->route}, listed;
    if (!queue->backend->describe_device)
        return info;

    Error ignored;
    queue->backend->describe_device(queue, &info);
    return device_select((DeviceChoice){ECOSYSTEM_CUDA, -1, info.index}, LANGUAGE_CUDA, &listed, &ignored) ? listed
                                                                                                           : info;
}

LiveDevice app_device(const AppQueue *queue) {
    if (!opened || opened->queue.context != queue->context) {
        opened = must_allocate(sizeof *opened);
        opened->device = (Device){&app_backend, describe(queue)};
        opened->live = live_device_open(&opened->device);
    }

    opened->queue = *queue;
    return opened->live;
}

void app_device_forget(void) {
    if (opened)
        opened->queue.context = NULL;
}
