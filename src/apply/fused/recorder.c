#include "apply/fused/recorder.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apply/fused/transfers.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/map.h"
#include "fuse/built/format/trace.h"

enum { MOST_RECORDED_LAUNCHES = 200000, MOST_TRACE_BYTES = 256 << 20, MOST_TABLES_AT_ONCE = 64 };

typedef struct {
    uint32_t number;
    uint64_t launch_count;
    LIST(Allocation) variables;
} TracedKernel;

typedef LIST(TracedPointer) TracedPointers;
typedef LIST(uint64_t) Addresses;

static struct {
    Arena arena;
    FILE *file;
    pid_t process;
    Map kernels, files, ptx_numbers;
    size_t ptx_count, launch_count, size_bytes;
    double start_seconds, latest_seconds;
    AppQueue queue;
} trace;

static bool has_file(void) {
    if (trace.process == getpid())
        return trace.file;
    if (trace.process)
        return false; /* a forked child has no device of its own */

    trace.process = getpid();
    const char *path =
        arena_format(&trace.arena, "%s/%d" TRACE_EXTENSION, ledger_shared()->settings.directory, trace.process);
    trace.file = fopen(path, "we");
    if (!trace.file)
        ledger_note(NOTE_FAILED, "cannot write %s", path);
    return trace.file;
}

static void write_record(TraceRecordKind kind, const void *bytes, size_t size_bytes) {
    static const char padding[sizeof(uint64_t)];
    fwrite(&(TraceRecordHeader){kind, (uint32_t)size_bytes}, sizeof(TraceRecordHeader), 1, trace.file);
    fwrite(bytes, 1, size_bytes, trace.file);
    fwrite(padding, 1, ROUND_UP(size_bytes + 1, sizeof padding) - size_bytes, trace.file);
    trace.size_bytes += size_bytes;
}

void recorder_add_ptx(const char *text) {
    if (!has_file())
        return;
    write_record(TRACE_PTX, text, strlen(text));
    trace.ptx_count++;
}

void recorder_add_wait(Allocation copied) {
    if (has_file())
        write_record(TRACE_WAIT, &(TracedPointer){copied.start.address, copied.size_bytes}, sizeof(TracedPointer));
}

/* Kernels */

static void add_file(const char *path) {
    if (!*path || map_get(&trace.files, path))
        return;

    map_put(&trace.arena, &trace.files, arena_strdup(&trace.arena, path), &trace);
    const char *absolute = path_absolute(&trace.arena, path);
    write_record(TRACE_FILE, absolute, strlen(absolute));
}

static int add_library(struct dl_phdr_info *library, size_t size_bytes, void *unused) {
    (void)size_bytes, (void)unused;
    add_file(library->dlpi_name);
    return 0;
}

static void add_process(const AppQueue *queue) {
    DeviceInfo device = {queue->backend->route};
    if (queue->backend->describe_device)
        queue->backend->describe_device(queue, &device);
    snprintf(device.name, sizeof device.name, "%s", queue->backend->device_name(&trace.arena, queue));
    write_record(TRACE_DEVICE, &device, sizeof device);

    char program[4096] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        add_file(program);
}

static size_t ptx_number(const AppCode *code) {
    const char *key = hash_hex(&trace.arena, code->hash);
    size_t *number = map_get(&trace.ptx_numbers, key);
    if (!number) {
        number = arena_copy(&trace.arena, &trace.ptx_count, sizeof *number);
        map_put(&trace.arena, &trace.ptx_numbers, key, number);
        recorder_add_ptx(code->bytes.data);
    }
    return *number;
}

static void describe_kernel(Arena *arena, const AppLaunch *launch, TracedKernel *kernel) {
    json_t *object = json_keep(arena, json_pack("{so ss s[] s[]}", "symbol",
                                                json_text(tally_symbol(ledger_shared(), launch->kernel->tally)),
                                                "code_hash", "", "parameters", "variables"));
    for (size_t i = 0; i < launch->count; i++)
        json_array_append_new(json_object_get(object, "parameters"),
                              json_integer((json_int_t)launch->arguments[i].size_bytes));

    AppCode code = {0};
    Error ignored; /* a kernel with no hash of its code is in no plan */
    if (is_transfer(launch)) {
        json_object_set_new(object, "code_hash", json_text(launch->kernel->code_hash));
    } else if (launch->queue.backend->describe_code(arena, launch, &code, &ignored)) {
        json_object_set_new(object, "code_hash", json_text(hash_hex(arena, code.hash)));
        if (equal(code.extension, ".ptx"))
            json_object_set_new(object, "ptx", json_integer((json_int_t)ptx_number(&code)));

        LIST_EACH (variable, code.variables) {
            LIST_PUSH(&trace.arena, kernel->variables, variable->memory);
            json_array_append_new(json_object_get(object, "variables"),
                                  json_pack("{so sI sI}", "symbol", json_text(variable->symbol), "address",
                                            (json_int_t)variable->memory.start.address, "size",
                                            (json_int_t)variable->memory.size_bytes));
        }
    }

    dl_iterate_phdr(add_library, NULL);
    const char *text = json_compact(arena, object);
    write_record(TRACE_KERNEL, text, strlen(text));
}

static TracedKernel *traced_kernel(Arena *arena, const AppLaunch *launch) {
    const char *key = arena_format(arena, "%d %" PRIx64, is_transfer(launch), launch->kernel->family);
    TracedKernel *kernel = map_get(&trace.kernels, key);
    if (kernel)
        return kernel;

    kernel = NEW(&trace.arena, TracedKernel);
    kernel->number = (uint32_t)trace.kernels.count;
    map_put(&trace.arena, &trace.kernels, arena_strdup(&trace.arena, key), kernel);
    describe_kernel(arena, launch, kernel);
    return kernel;
}

/* Memory */

static TracedPointers find_pointers(Arena *arena, const AppQueue *queue, const char *bytes, size_t size_bytes) {
    TracedPointers pointers = {0};
    for (size_t at = 0; at + sizeof(uint64_t) <= size_bytes; at += sizeof(uint64_t)) {
        Place place = {0};
        Allocation found;
        memcpy(&place.address, bytes + at, sizeof place.address);
        if (looks_like_address(place.address) && queue->backend->find_allocation(queue, place, &found))
            LIST_PUSH(arena, pointers,
                      (TracedPointer){found.start.address, found.size_bytes, (uint32_t)at,
                                      memory_is_private(queue, place), memory_is_undisturbed(queue, place)});
    }
    return pointers;
}

static void write_with_pointers(Arena *arena, TraceRecordKind kind, Bytes head, TracedPointers pointers, Bytes bytes) {
    Text record = {.arena = arena};
    text_add_bytes(&record, head.data, head.size_bytes);
    LIST_EACH (pointer, pointers)
        text_add_bytes(&record, pointer, sizeof *pointer);
    text_add_bytes(&record, bytes.data, bytes.size_bytes);
    write_record(kind, record.data, record.length);
}

/* A small allocation, and those that it points to. */
static void add_table(Arena *arena, const AppQueue *queue, Allocation table, int depth, Addresses *seen) {
    LIST_EACH (start, *seen)
        if (*start == table.start.address)
            return;
    if (table.size_bytes > MOST_TABLE_BYTES || depth == MOST_TABLE_DEPTH || seen->count == MOST_TABLES_AT_ONCE)
        return;

    Error ignored; /* its contents then stay unknown */
    char *contents = arena_alloc(arena, table.size_bytes + 1);
    if ((!seen->count && !queue->backend->wait(queue, &ignored)) ||
        !queue->backend->read(queue, table.start, contents, table.size_bytes, &ignored))
        return;
    LIST_PUSH(arena, *seen, table.start.address);

    TracedPointers pointers = find_pointers(arena, queue, contents, table.size_bytes);
    TracedContents head = {table.start.address, table.size_bytes, pointers.count};
    write_with_pointers(arena, TRACE_CONTENTS, (Bytes){(const char *)&head, sizeof head}, pointers,
                        (Bytes){contents, table.size_bytes});
    LIST_EACH (pointer, pointers)
        add_table(arena, queue, (Allocation){{NULL, pointer->start}, pointer->size_bytes}, depth + 1, seen);
}

static void add_tables(Arena *arena, const AppLaunch *launch, const TracedKernel *kernel, TracedPointers pointers) {
    Addresses seen = {0};
    LIST_EACH (pointer, pointers)
        add_table(arena, &launch->queue, (Allocation){{NULL, pointer->start}, pointer->size_bytes}, 0, &seen);
    LIST_EACH (variable, kernel->variables)
        add_table(arena, &launch->queue, *variable, 0, &seen);
}

/* Launches */

static void end_if_enough(double now_seconds) {
    double seconds = trace.start_seconds ? now_seconds - trace.start_seconds : 0;
    bool is_long = seconds > ledger_shared()->settings.fusion.most_seconds;
    if (!is_long && trace.launch_count < MOST_RECORDED_LAUNCHES && trace.size_bytes < MOST_TRACE_BYTES)
        return;

    ledger_shared()->was_recording_ended = true;
    fflush(trace.file);
    _exit(0);
}

void recorder_add_launch(const AppLaunch *launch, bool follows_barrier) {
    const AppQueue *queue = &launch->queue;
    double entry_seconds = clock_seconds();
    if (!has_file())
        return;
    if (!trace.launch_count++)
        add_process(queue);
    if (!trace.start_seconds && !is_transfer(launch))
        trace.start_seconds = entry_seconds;

    Arena arena = {0};
    Text arguments = {.arena = &arena};
    for (size_t i = 0; i < launch->count; i++) {
        text_add_bytes(&arguments, launch->arguments[i].bytes, launch->arguments[i].size_bytes);
        text_add_bytes(&arguments, &(uint64_t){0}, -arguments.length % sizeof(uint64_t));
    }

    TracedKernel *kernel = traced_kernel(&arena, launch);
    TracedPointers pointers = find_pointers(&arena, queue, text_string(&arguments), arguments.length);
    TracedLaunch head = {launch->shape,
                         kernel->number,
                         (uint32_t)pointers.count,
                         (float)(entry_seconds - trace.latest_seconds),
                         follows_barrier || !queue_equal(queue, &trace.queue),
                         queue_is_alone(queue)};
    write_with_pointers(&arena, TRACE_LAUNCH, (Bytes){(const char *)&head, sizeof head}, pointers,
                        (Bytes){text_string(&arguments), arguments.length});

    /* Ever more rarely, but often enough to see which of their contents change. */
    kernel->launch_count++;
    if (kernel->launch_count > 1 && !(kernel->launch_count & (kernel->launch_count - 1)))
        add_tables(&arena, launch, kernel, pointers);
    arena_free(&arena);

    trace.queue = *queue;
    trace.latest_seconds = clock_seconds();
    end_if_enough(trace.latest_seconds);

    /* The application may end without flushing its files, and a child that it forks must not flush this one. */
    fflush(trace.file);
}
