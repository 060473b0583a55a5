/* CUDA on an OpenCL device. A module is parsed when it is loaded, and a kernel is translated and built when it is first
 * launched with a block shape. Memory goes by its address alone, so a Memory need not have come from `allocate`. */
#include "device/translated/hazard_search.h"
#include "device/translated/state.h"
#include "device/translated/switches.h"

static Device *open_device(const DeviceInfo *info, Error *err) {
    Arena arena = {0};
    TranslatedDevice *device = NEW(&arena, TranslatedDevice);
    device->arena = arena;
    if (!opencl_open(&device->opencl, &translated_backend, info, err)) {
        arena_free(&arena);
        return NULL;
    }

    pthread_mutex_init(&device->report_lock, NULL);
    device->limits[LIMIT_STACK] = 1024;
    device->limits[LIMIT_PRINTF] = device->limits[LIMIT_HEAP] = 8 << 20;
    device->memory.device = &device->opencl;
    translated_describe_target(device);
    return &device->opencl.device;
}

static void close_device(Device *base) {
    TranslatedDevice *device = translated_device(base);
    Error ignored;
    translated_collect_reports(device, &ignored);
    opencl_finish(base, &ignored);

    translated_free_idle_modules(device);
    LIST_EACH (variant, device->variants)
        if (*variant)
            translated_release_variant(device, *variant);

    address_space_close(&device->memory);
    opencl_close(&device->opencl);
    pthread_mutex_destroy(&device->report_lock);
    arena_free(&device->arena);
}

/* Memory */

static AddressSpace *memory_of(Device *device) {
    return &translated_device(device)->memory;
}

static bool allocate(Device *device, size_t size_bytes, Memory *memory, Error *err) {
    uint64_t address;
    if (!address_space_allocate(memory_of(device), size_bytes, &address, err))
        return false;
    *memory = (Memory){(void *)address, address, size_bytes};
    return true;
}

static bool allocate_at(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err) {
    if (!address_space_allocate_at(memory_of(device), address, size_bytes, err))
        return false;
    *memory = (Memory){(void *)address, address, size_bytes};
    return true;
}

static void release(Device *device, Memory *memory) {
    address_space_release(memory_of(device), memory->address);
    *memory = (Memory){0};
}

static bool write_memory(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                         Error *err) {
    return translated_collect_reports(translated_device(device), err) &&
           address_space_write(memory_of(device), to->address + offset_bytes, bytes, size_bytes, err);
}

static bool read_memory(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    return translated_collect_reports(translated_device(device), err) &&
           address_space_read(memory_of(device), from->address + offset_bytes, bytes, size_bytes, err);
}

static bool start_write(Device *device, DeviceQueue *queue, const Memory *to, const void *bytes, Error *err) {
    size_t offset_bytes;
    cl_mem buffer = address_space_find(memory_of(device), to->address, to->size_bytes, &offset_bytes, err);
    if (!buffer)
        return false;

    cl_command_queue handle = opencl_queue(opencl_device(device), queue);
    cl_int code =
        opencl.EnqueueWriteBuffer(handle, buffer, CL_FALSE, offset_bytes, to->size_bytes, bytes, 0, NULL, NULL);
    return opencl_check(code ? code : opencl.Flush(handle), "copy to the device", err);
}

static bool start_read(Device *device, DeviceQueue *queue, const Memory *from, void *bytes, Error *err) {
    size_t offset_bytes;
    cl_mem buffer = address_space_find(memory_of(device), from->address, from->size_bytes, &offset_bytes, err);
    if (!buffer)
        return false;

    cl_command_queue handle = opencl_queue(opencl_device(device), queue);
    cl_int code =
        opencl.EnqueueReadBuffer(handle, buffer, CL_FALSE, offset_bytes, from->size_bytes, bytes, 0, NULL, NULL);
    return opencl_check(code ? code : opencl.Flush(handle), "copy from the device", err);
}

/* OpenCL refuses a copy onto itself, which CUDA programs make and which works there. */
static bool copy_overlapping(Device *device, DeviceQueue *queue, cl_mem buffer, size_t to, size_t from,
                             size_t size_bytes, Error *err) {
    cl_mem between = opencl_create_buffer(opencl_device(device), size_bytes, err);
    bool copied = between && opencl_copy(opencl_device(device), queue, between, 0, buffer, from, size_bytes, err) &&
                  opencl_copy(opencl_device(device), queue, buffer, to, between, 0, size_bytes, err);

    if (between)
        opencl.ReleaseMemObject(between);
    return copied;
}

static bool copy_memory(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
                        size_t from_offset, size_t size_bytes, Error *err) {
    if (!size_bytes)
        return true;

    cl_mem target = address_space_find(memory_of(device), to->address + to_offset, size_bytes, &to_offset, err);
    cl_mem source = address_space_find(memory_of(device), from->address + from_offset, size_bytes, &from_offset, err);
    if (!target || !source)
        return false;

    if (target == source && to_offset < from_offset + size_bytes && from_offset < to_offset + size_bytes)
        return copy_overlapping(device, queue, target, to_offset, from_offset, size_bytes, err);
    return opencl_copy(opencl_device(device), queue, target, to_offset, source, from_offset, size_bytes, err);
}

static bool fill_memory(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
                        const void *pattern, size_t pattern_bytes, Error *err) {
    if (!size_bytes)
        return true;

    cl_mem target = address_space_find(memory_of(device), to->address + offset_bytes, size_bytes, &offset_bytes, err);
    return target &&
           opencl_fill(opencl_device(device), queue, target, offset_bytes, size_bytes, pattern, pattern_bytes, err);
}

/* Waiting */

static bool finish(Device *device, Error *err) {
    return opencl_finish(device, err) && translated_collect_reports(translated_device(device), err);
}

static bool finish_queue(Device *device, DeviceQueue *queue, Error *err) {
    return opencl_finish_queue(device, queue, err) && translated_collect_reports(translated_device(device), err);
}

static bool timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err) {
    return opencl_timer_stop(device, arena, timeline, err) &&
           translated_collect_reports(translated_device(device), err);
}

const Backend translated_backend = {
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .allocate_at = allocate_at,
    .release = release,
    .allocate_pinned = opencl_allocate_pinned,
    .release_pinned = opencl_release_pinned,
    .write = write_memory,
    .read = read_memory,
    .copy = copy_memory,
    .fill = fill_memory,
    .create_view = translated_create_view,
    .sync_view = translated_sync_view,
    .release_view = translated_release_view,
    .load = translated_load,
    .unload = translated_unload,
    .find_kernel = translated_find_kernel,
    .find_variable = translated_find_variable,
    .usage = translated_usage,
    .launch = translated_launch,
    .finish = finish,
    .create_queue = opencl_create_queue,
    .release_queue = opencl_release_queue,
    .finish_queue = finish_queue,
    .create_event = opencl_create_event,
    .release_event = opencl_release_event,
    .record_event = opencl_record_event,
    .wait_event = opencl_wait_event,
    .poll_event = opencl_poll_event,
    .event_time = opencl_event_time,
    .start_write = start_write,
    .start_read = start_read,
    .timer_start = opencl_timer_start,
    .timer_step = opencl_timer_step,
    .timer_stop = timer_stop,
};

bool translated_shares_host_memory(const Device *device) {
    return translated_device(device)->memory.shares_host_memory;
}

void translated_await_queue(Device *device, DeviceQueue *queue) {
    opencl.Finish(opencl_queue(opencl_device(device), queue));
}

size_t translated_bytes_from(Device *device, uint64_t address) {
    const AddressRange *allocation = address_space_allocation_at(memory_of(device), address);
    return allocation ? allocation->end - address : 0;
}

cl_mem translated_buffer(Device *device, uint64_t address, size_t *offset_bytes) {
    Error ignored;
    return address_space_find(memory_of(device), address, 0, offset_bytes, &ignored);
}

const PtxModule *translated_module_ptx(const Module *module) {
    return module->ptx;
}

const PtxFunction *translated_kernel_ptx(const Kernel *kernel) {
    return kernel->ptx;
}

Signalling translated_kernel_signalling(const Kernel *kernel) {
    return kernel->signalling;
}

void translated_serve_application(Device *device) {
    memory_of(device)->serves_application = true;
    if (translated_switch_is_on("LATHE_FIND_RACES"))
        hazard_search_watch(&translated_device(device)->arena, device);
}

void translated_on_notice(Device *device, NoticeHandler *handler) {
    translated_device(device)->on_notice = handler;
}

FaultKind translated_last_fault(const Device *device) {
    return translated_device(device)->last_fault;
}

size_t translated_limit(const Device *device, TranslatedLimit limit) {
    return translated_device(device)->limits[limit];
}

bool translated_set_limit(Device *base, TranslatedLimit limit, size_t size_bytes) {
    TranslatedDevice *device = translated_device(base);
    const uint64_t buffers[LIMIT_COUNT] = {[LIMIT_PRINTF] = device->log, [LIMIT_HEAP] = device->heap};
    if (buffers[limit] && size_bytes != device->limits[limit])
        return false;
    device->limits[limit] = size_bytes;
    return true;
}
