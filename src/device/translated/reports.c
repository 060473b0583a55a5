/* The host's side of the control block: what kernels print, how they fail, their heap, and the bounds they check. */
#include "device/translated/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool allocate_zeroed(TranslatedDevice *device, size_t size_bytes, uint64_t *address, Error *err) {
    const uint64_t zero = 0;
    return address_space_allocate(&device->memory, size_bytes, address, err) &&
           address_space_fill(&device->memory, *address, size_bytes, &zero, sizeof zero, err);
}

/* The control block has each of its areas as an address and then a size. */
static bool publish(TranslatedDevice *device, size_t field_offset, uint64_t address, uint64_t size, Error *err) {
    return address_space_write(&device->memory, device->control + field_offset, (uint64_t[]){address, size}, 16, err);
}

static bool provide(TranslatedDevice *device, uint64_t *address, size_t size_bytes, size_t field_offset, Error *err) {
    if (*address)
        return true;
    if (!address_space_allocate(&device->memory, size_bytes, address, err))
        return false;
    return publish(device, field_offset, *address, size_bytes, err);
}

static bool publish_bounds(TranslatedDevice *device, Error *err) {
    AddressSpace *memory = &device->memory;
    if (device->bounds_change_count == memory->change_count)
        return true;

    address_space_release(memory, device->bounds);
    device->bounds = 0;
    if (!address_space_allocate(memory, (memory->allocations.count + 1) * sizeof(AddressRange), &device->bounds, err))
        return false;

    device->bounds_change_count = memory->change_count;
    return address_space_write(memory, device->bounds, memory->allocations.items,
                               memory->allocations.count * sizeof(AddressRange), err) &&
           publish(device, offsetof(Control, allocations), device->bounds, memory->allocations.count, err);
}

bool translated_prepare_control(TranslatedDevice *device, const Variant *variant, Error *err) {
    if (!variant)
        return device->control || allocate_zeroed(device, sizeof(Control), &device->control, err);

    size_t log_bytes = MIN(device->limits[LIMIT_PRINTF], INT32_MAX), heap_bytes = device->limits[LIMIT_HEAP];
    if (variant->translation.prints && !provide(device, &device->log, log_bytes, offsetof(Control, log), err))
        return false;
    if (variant->translation.uses_heap && !provide(device, &device->heap, heap_bytes, offsetof(Control, heap), err))
        return false;
    return !variant->kernel->module->checked || publish_bounds(device, err);
}

/* Standard output is where a kernel's printf goes, as under NVIDIA's driver. */
static bool print_log(TranslatedDevice *device, const Reports *reports, Error *err) {
    Arena arena = {0};
    size_t size_bytes = device->log ? MIN(reports->log_used_bytes, device->limits[LIMIT_PRINTF]) : 0;
    char *log = arena_alloc(&arena, size_bytes + 16);
    Text text = {.arena = &arena};
    bool read = address_space_read(&device->memory, device->log, log, size_bytes, err);
    if (read)
        translated_format_log(&text, log, size_bytes);

    const char *notice = arena_format(
        &arena, "%" PRIu32 " calls of printf were lost, as its buffer of %s was full (cudaLimitPrintfFifoSize)",
        reports->lost_records, format_bytes(&arena, device->limits[LIMIT_PRINTF]));
    if (reports->lost_records && !device->on_notice)
        text_format(&text, "[%s]\n", notice);
    fwrite(text_string(&text), 1, text.length, stdout);
    fflush(stdout);
    if (reports->lost_records && device->on_notice)
        device->on_notice(notice);

    arena_free(&arena);
    return read;
}

static void describe_fault(const TranslatedDevice *device, const Fault *fault, Error *err) {
    char thread[128];
    snprintf(thread, sizeof thread, "block: [%u,%u,%u], thread: [%u,%u,%u]", fault->block[0], fault->block[1],
             fault->block[2], fault->thread[0], fault->thread[1], fault->thread[2]);
    if (fault->kind == FAULT_ASSERT) { /* in CUDA's words, which scripts look for */
        fail(err, STATUS_LAUNCH_FAILED, "%.511s:%u: %.511s: %s Assertion `%.511s` failed.", fault->file, fault->line,
             fault->function, thread, fault->expression);
        return;
    }

    const Variant *variant =
        fault->kernel_id < device->variants.count ? device->variants.items[fault->kernel_id] : NULL;
    SourceLoc loc = {0};
    if (variant && fault->site < variant->translation.fault_sites.count)
        loc = variant->translation.fault_sites.items[fault->site];

    fail_at(err, STATUS_LAUNCH_FAILED, loc, "the kernel '%s' ", variant ? variant->kernel->ptx->name : "?");
    if (fault->kind == FAULT_ADDRESS)
        error_append(err, "made %s access of %u bytes to %s memory at 0x%" PRIx64,
                     fault->size_bytes && fault->address % fault->size_bytes ? "a misaligned" : "an out-of-bounds",
                     fault->size_bytes, ptx_space_names[fault->space % PTX_SPACE_COUNT], fault->address);
    else if (fault->kind == FAULT_STACK)
        error_append(err, "overflowed its stack of %zu bytes (cudaLimitStackSize)", device->limits[LIMIT_STACK]);
    else if (fault->kind == FAULT_CALL)
        error_append(err, "called through a pointer that is no function of that type");
    else
        error_append(err, "trapped");
    error_append(err, ", in %s", thread);
}

static bool collect(TranslatedDevice *device, Error *err) {
    Reports reports;
    const uint32_t zero = 0;
    if (!address_space_read(&device->memory, device->control, &reports, sizeof reports, err))
        return false;
    if (!reports.log_used_bytes && !reports.lost_records && !reports.fault.kind)
        return true;

    if (!print_log(device, &reports, err) ||
        !address_space_fill(&device->memory, device->control, sizeof reports, &zero, sizeof zero, err))
        return false;

    device->last_fault = reports.fault.kind;
    if (reports.fault.kind)
        describe_fault(device, &reports.fault, err);
    return !reports.fault.kind;
}

void translated_expect_reports(TranslatedDevice *device) {
    pthread_mutex_lock(&device->report_lock);
    device->may_have_reports = true;
    pthread_mutex_unlock(&device->report_lock);
}

bool translated_collect_reports(TranslatedDevice *device, Error *err) {
    pthread_mutex_lock(&device->report_lock);
    device->last_fault = FAULT_NONE;
    bool is_well = !device->may_have_reports || collect(device, err);
    device->may_have_reports = false;
    pthread_mutex_unlock(&device->report_lock);
    return is_well;
}
