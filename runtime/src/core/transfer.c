#include "core/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "core/mirror.h"
#include "core/pointers.h"
#include "core/stream.h"
#include "core/wait.h"
#include "core/watcher.h"

/* Past this many rows, one transfer of their whole span is faster than one for each. */
enum { FEW_ROWS = 16 };

typedef struct {
    Pitched place;
    Context *device; /* NULL for memory that the host can touch */
} TransferSide;

typedef struct {
    TransferSide to, from;
    struct cudaExtent extent;
    bool may_be_queued; /* although one side is the host's */
    uint32_t pattern;   /* of a fill */
    size_t pattern_bytes;
} BoxTransfer;

static size_t span_bytes(Pitched place, struct cudaExtent extent) {
    return (extent.depth - 1) * place.slice_pitch + (extent.height - 1) * place.row_pitch + extent.width;
}

static size_t row_count(struct cudaExtent extent) {
    return extent.height * extent.depth;
}

static char *row_at(Pitched place, struct cudaExtent extent, size_t row) {
    return place.start + row / extent.height * place.slice_pitch + row % extent.height * place.row_pitch;
}

static bool is_dense(Pitched place, struct cudaExtent extent) {
    return span_bytes(place, extent) == extent.width * row_count(extent);
}

static bool is_empty(struct cudaExtent extent) {
    return !extent.width || !row_count(extent);
}

/* Finds whose memory a box is in, and that it fits there. */
static cudaError_t locate(Pitched place, struct cudaExtent extent, bool must_be_known, TransferSide *side) {
    if (extent.height > 1 && extent.width > place.row_pitch)
        return cudaErrorInvalidPitchValue;
    REQUIRE(extent.depth == 1 || extent.height * place.row_pitch <= place.slice_pitch);

    *side = (TransferSide){place};
    size_t size_bytes = span_bytes(place, extent);
    const MemoryBlock *block = block_find(place.start);
    if (block) {
        REQUIRE(block->kind > BLOCK_PINNED || size_bytes <= block->size_bytes - (place.start - block->start));
        side->device = block->kind == BLOCK_DEVICE ? block->context : NULL;
        return cudaSuccess;
    }

    /* A variable, the heap, and the allocations of an adopted device's owner have no block. */
    size_t room_bytes = translated_bytes_from(context_current()->device, (uintptr_t)place.start);
    if (!room_bytes) {
        REQUIRE(place.start && !must_be_known);
        return cudaSuccess;
    }
    REQUIRE(size_bytes <= room_bytes);
    side->device = context_current();
    return cudaSuccess;
}

static cudaError_t queue_device_rows(Context *context, WorkQueue *queue, const BoxTransfer *box) {
    Device *device = context->device;
    size_t width = box->extent.width;
    note_work(queue);
    for (size_t row = 0; row < row_count(box->extent); row++) {
        Memory to = memory_at(row_at(box->to.place, box->extent, row), width);
        Memory from = memory_at(row_at(box->from.place, box->extent, row), width);

        Error err;
        bool ok = box->pattern_bytes ? device->backend->fill(device, queue->handle, &to, 0, width, &box->pattern,
                                                             box->pattern_bytes, &err)
                                     : device->backend->copy(device, queue->handle, &to, 0, &from, 0, width, &err);
        if (!ok)
            return context_failure(context, &err);
    }
    return cudaSuccess;
}

/* Queues one run of bytes between the host and a device. */
static cudaError_t start_run(Context *context, WorkQueue *queue, bool to_device, char *to, const char *from,
                             size_t size_bytes) {
    Device *device = context->device;
    Memory memory = memory_at(to_device ? to : from, size_bytes);
    note_work(queue);
    context->has_host_transfers = true;

    Error err;
    bool ok = to_device ? device->backend->start_write(device, queue->handle, &memory, from, &err)
                        : device->backend->start_read(device, queue->handle, &memory, to, &err);
    return ok ? cudaSuccess : context_failure(context, &err);
}

/* The same, and waits for it. The back end's blocking calls are the faster, but they wait for every queue. */
static cudaError_t finish_run(Context *context, WorkQueue *queue, bool to_device, char *to, const char *from,
                              size_t size_bytes) {
    if (context->queue_count > 1) {
        TRY(start_run(context, queue, to_device, to, from, size_bytes));
        return queue_finish(context, queue);
    }

    Device *device = context->device;
    Memory memory = memory_at(to_device ? to : from, size_bytes);
    Error err;
    bool ok = to_device ? device->backend->write(device, &memory, 0, from, size_bytes, &err)
                        : device->backend->read(device, &memory, 0, to, size_bytes, &err);
    return ok ? cudaSuccess : context_failure(context, &err);
}

/* A copy may name another device than its stream's. That device's main queue then serves. */
static WorkQueue *queue_on(Context *device, Context *context, WorkQueue *queue) {
    return device == context ? queue : queue_main(device);
}

static cudaError_t read_run(Context *context, WorkQueue *queue, char *to, const char *from, size_t size_bytes) {
    TRY(finish_run(context, queue, false, to, from, size_bytes));
    variable_pointers_rewrite(to, size_bytes, FOR_HOST);
    return cudaSuccess;
}

static cudaError_t write_run(Context *context, WorkQueue *queue, char *to, const char *from, size_t size_bytes) {
    mirror_pointers_in(from, size_bytes);
    if (!variable_pointers_are_in(from, size_bytes))
        return finish_run(context, queue, true, to, from, size_bytes);

    char *rewritten = malloc(size_bytes);
    if (!rewritten)
        return cudaErrorMemoryAllocation;
    memcpy(rewritten, from, size_bytes);
    variable_pointers_rewrite(rewritten, size_bytes, FOR_DEVICE);

    cudaError_t error = finish_run(context, queue, true, to, rewritten, size_bytes);
    free(rewritten);
    return error;
}

/* At least one side is the host's. */
static cudaError_t copy_rows(Context *context, WorkQueue *queue, const BoxTransfer *box) {
    Context *to_device = box->to.device, *from_device = box->from.device;
    for (size_t row = 0; row < row_count(box->extent); row++) {
        char *to = row_at(box->to.place, box->extent, row), *from = row_at(box->from.place, box->extent, row);
        if (to_device)
            TRY(write_run(to_device, queue_on(to_device, context, queue), to, from, box->extent.width));
        else if (from_device)
            TRY(read_run(from_device, queue_on(from_device, context, queue), to, from, box->extent.width));
        else
            memmove(to, from, box->extent.width);
    }
    return cudaSuccess;
}

/* Stands a copy on the host in for the span of one side, which is a device's. */
static cudaError_t copy_staged(Context *context, WorkQueue *queue, BoxTransfer box, char *stage) {
    TransferSide *side = box.from.device ? &box.from : &box.to, original = *side;
    WorkQueue *own_queue = queue_on(original.device, context, queue);
    size_t size_bytes = span_bytes(original.place, box.extent);
    if (side == &box.from || !is_dense(original.place, box.extent))
        TRY(read_run(original.device, own_queue, stage, original.place.start, size_bytes));

    side->place.start = stage;
    side->device = NULL;
    TRY(copy_rows(context, queue, &box));
    if (side == &box.from)
        return cudaSuccess;
    return write_run(original.device, own_queue, original.place.start, stage, size_bytes);
}

/* The bytes between a destination's rows are read and written back, which another queue must not be changing. */
static bool is_faster_staged(const BoxTransfer *box) {
    if (row_count(box->extent) <= FEW_ROWS || (!box->to.device && !box->from.device))
        return false;
    return box->from.device || is_dense(box->to.place, box->extent) || !queues_are_busy(box->to.device, NULL);
}

static bool is_mirrored(TransferSide side) {
    const MemoryBlock *block = side.device ? NULL : block_find(side.place.start);
    return block && block->is_mirrored;
}

/* Pinned memory stays where it is until the program frees it, which waits. */
static bool can_be_queued(Context *context, const BoxTransfer *box) {
    TransferSide host = box->to.device ? box->from : box->to, other = box->to.device ? box->to : box->from;
    const MemoryBlock *block = block_find(host.place.start);
    bool is_pinned = block && (block->kind == BLOCK_PINNED || block->kind == BLOCK_REGISTERED) && !block->is_mirrored;
    return box->may_be_queued && is_pinned && other.device == context && row_count(box->extent) == 1 &&
           !variable_pointers_may_exist();
}

static cudaError_t queue_host_copy(Context *context, WorkQueue *queue, const BoxTransfer *box) {
    char *to = box->to.place.start, *from = box->from.place.start;
    bool to_device = box->to.device != NULL;
    if (to_device)
        mirror_pointers_in(from, box->extent.width);
    return start_run(context, queue, to_device, to, from, box->extent.width);
}

/* Waits for the work that may use a transfer's memory, where the host is to carry the transfer out. */
static cudaError_t wait_for_sides(Context *context, WorkQueue *queue, const BoxTransfer *box) {
    TRY(wait_for_queue(context, queue));
    if (is_mirrored(box->to) || is_mirrored(box->from))
        TRY(wait_for_device(context));

    if (box->to.device && box->to.device != context)
        TRY(wait_for_device(box->to.device));
    if (box->from.device && box->from.device != context)
        TRY(wait_for_device(box->from.device));
    return cudaSuccess;
}

static cudaError_t do_copy(Context *context, WorkQueue *queue, const void *work) {
    BoxTransfer box = *(const BoxTransfer *)work;
    if (is_dense(box.to.place, box.extent) && is_dense(box.from.place, box.extent))
        box.extent = make_cudaExtent(span_bytes(box.to.place, box.extent), 1, 1);

    if (box.to.device == context && box.from.device == context)
        return queue_device_rows(context, queue, &box);
    if (can_be_queued(context, &box))
        return queue_host_copy(context, queue, &box);

    TRY(wait_for_sides(context, queue, &box));
    if (!(box.to.device && box.from.device) && !is_faster_staged(&box))
        return copy_rows(context, queue, &box);

    char *stage = malloc(span_bytes(box.from.device ? box.from.place : box.to.place, box.extent));
    cudaError_t error = stage ? copy_staged(context, queue, box, stage) : cudaErrorMemoryAllocation;
    free(stage);
    return error;
}

static TranslatedTransfer describe_slice(Context *context, const BoxTransfer *box, size_t slice) {
    size_t row = slice * box->extent.height;
    return (TranslatedTransfer){.device = context->device,
                                .to = row_at(box->to.place, box->extent, row),
                                .from = box->pattern_bytes ? NULL : row_at(box->from.place, box->extent, row),
                                .to_is_host = !box->to.device,
                                .from_is_host = !box->from.device,
                                .row_bytes = box->extent.width,
                                .rows = box->extent.height,
                                .to_pitch = box->to.place.row_pitch,
                                .from_pitch = box->from.place.row_pitch,
                                .pattern = box->pattern,
                                .pattern_bytes = box->pattern_bytes};
}

/* `lathe capture` may be recording steps, and `lathe apply` may be holding launches. Returns whether it has taken the
 * transfer, to fuse it with them. */
static bool offer_to_watcher(Context *context, WorkQueue *queue, const BoxTransfer *box) {
    if (!watcher)
        return false;

    TranslatedTransfer rows = describe_slice(context, box, 0);
    bool is_within = box->to.device == context && (box->pattern_bytes || box->from.device == context);
    if (is_within && row_count(box->extent) == 1 && watcher->take_transfer(&rows)) {
        note_work(queue);
        return true;
    }

    watcher_flush();
    for (size_t slice = 0; slice < box->extent.depth; slice++) {
        rows = describe_slice(context, box, slice);
        watcher->before_transfer(&rows);
    }
    return false;
}

static cudaError_t do_watched_copy(Context *context, WorkQueue *queue, const void *work) {
    return offer_to_watcher(context, queue, work) ? cudaSuccess : do_copy(context, queue, work);
}

cudaError_t copy_box(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind,
                     cudaStream_t stream) {
    if (kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    if (is_empty(extent))
        return cudaSuccess;

    BoxTransfer box = {.extent = extent, .may_be_queued = stream != SYNCHRONOUS};
    TRY(locate(to, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice, &box.to));
    TRY(locate(from, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice, &box.from));
    return stream_submit(box.may_be_queued ? stream : NULL, do_watched_copy, &box, sizeof box);
}

cudaError_t copy_now(void *to, const void *from, size_t size_bytes) {
    Context *context = context_current();
    BoxTransfer box = {.extent = {size_bytes, 1, 1}};
    TRY(locate((Pitched){to}, box.extent, false, &box.to));
    TRY(locate((Pitched){(char *)from}, box.extent, false, &box.from));

    TRY(wait_for_device(context));
    return do_copy(context, queue_main(context), &box);
}

static cudaError_t do_fill(Context *context, WorkQueue *queue, const void *work) {
    BoxTransfer box = *(const BoxTransfer *)work;
    if (offer_to_watcher(context, queue, &box))
        return cudaSuccess;

    if (is_dense(box.to.place, box.extent))
        box.extent = make_cudaExtent(span_bytes(box.to.place, box.extent), 1, 1);
    if (box.to.device == context)
        return queue_device_rows(context, queue, &box);

    TRY(wait_for_sides(context, queue, &box));
    if (box.to.device) {
        TRY(queue_device_rows(box.to.device, queue_main(box.to.device), &box));
        return wait_for_device(box.to.device);
    }

    for (size_t row = 0; row < row_count(box.extent); row++) {
        char *start = row_at(box.to.place, box.extent, row);
        for (size_t i = 0; i < box.extent.width; i += box.pattern_bytes)
            memcpy(start + i, &box.pattern, box.pattern_bytes);
    }
    return cudaSuccess;
}

cudaError_t fill_box(Pitched to, struct cudaExtent extent, uint32_t pattern, size_t pattern_bytes,
                     cudaStream_t stream) {
    if (is_empty(extent))
        return cudaSuccess;
    size_t edges = (uintptr_t)to.start | to.row_pitch | to.slice_pitch | extent.width;
    REQUIRE(edges % pattern_bytes == 0);

    /* Drivers fill faster with a wider pattern. */
    for (; pattern_bytes < sizeof pattern && edges % (2 * pattern_bytes) == 0; pattern_bytes *= 2)
        pattern |= pattern << 8 * pattern_bytes;

    BoxTransfer box = {.extent = extent, .pattern = pattern, .pattern_bytes = pattern_bytes};
    TRY(locate(to, extent, true, &box.to));
    return stream_submit(stream, do_fill, &box, sizeof box);
}
