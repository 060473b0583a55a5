#include "capture/trim/replay.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/parallel.h"
#include "base/process.h"
#include "case/compressed.h"

enum { HOLDS_BEFORE = -1, HOLDS_OTHER = -2, MOST_THREADS = 12 };

static void close_replay(void *context) {
    Replay *replay = context;
    const Backend *backend = replay->device->backend;
    LIST_EACH (piece, replay->pieces) {
        if (!piece->buffer->is_variable)
            backend->release(replay->device, &piece->memory);
        free(piece->before);
    }

    if (replay->device_sums.size_bytes)
        backend->release(replay->device, &replay->device_sums);
    LIST_EACH (loaded, replay->modules)
        backend->unload(replay->device, loaded->module);
}

typedef struct {
    CompressedFile file;
    char *bytes;
} Inflation;

static bool inflate_frame(void *context, size_t frame, unsigned thread, Error *err) {
    const Inflation *inflation = context;
    uint64_t offset_bytes = (uint64_t)frame * FRAME_CONTENT_BYTES;
    size_t size_bytes = MIN(FRAME_CONTENT_BYTES, inflation->file.content_bytes - offset_bytes);
    Arena arena = {0};
    (void)thread;

    Decompressor *decompressor = decompressor_open(&arena, &inflation->file, offset_bytes, err);
    bool ok = decompressor && decompressor_read(decompressor, inflation->bytes + offset_bytes, size_bytes, err);
    arena_free(&arena);
    return ok;
}

static bool read_value(Replay *replay, const char *value, ReplayPiece *piece, Error *err) {
    size_t size_bytes = piece->buffer->size_bytes;
    const char *path = captured_file(replay->arena, replay->captured, value);
    if (!path) {
        memset(piece->before, 0, size_bytes);
        if (starts_with(value, "bytes:"))
            parse_hex(value + strlen("bytes:"), piece->before, size_bytes);
        return true;
    }

    Inflation inflation = {.bytes = piece->before};
    if (!compressed_describe(replay->arena, path, &inflation.file, err))
        return false;
    return parallel_for(CEIL_DIV(size_bytes, FRAME_CONTENT_BYTES), MIN(processor_count(), MOST_THREADS), inflate_frame,
                        &inflation, err);
}

static bool place_piece(Replay *replay, ReplayPiece *piece, Error *err) {
    Device *device = replay->device;
    const CapturedBuffer *buffer = piece->buffer;
    if (buffer->address)
        return device->backend->allocate_at(device, buffer->address, buffer->size_bytes, &piece->memory, err);
    if (!buffer->is_variable)
        return device->backend->allocate(device, buffer->size_bytes, &piece->memory, err);

    LIST_EACH (loaded, replay->modules)
        LIST_EACH (variable, loaded->program.variables)
            if (equal(variable->name, buffer->name))
                return device->backend->find_variable(device, loaded->module, variable->symbol, &piece->memory, err);
    return fail(err, STATUS_BAD_INPUT, "its module has no variable '%s'", buffer->name);
}

/* Only an OpenCL source has options. */
static CompileRequest request_of(Arena *arena, const CapturedCase *captured, const char *source) {
    const Case *subject = &captured->subject;
    CompileRequest request = {.path = source, .skip_signatures = true};
    language_of_file(request.path, &request.language);
    if (!captured->kind->code_is_source)
        return request;

    const char *name;
    json_t *value;
    json_object_foreach (case_get(subject, "defines"), name, value)
        LIST_PUSH(arena, request.defines, arena_format(arena, "%s=%s", name, json_string_value(value)));
    if (case_get(subject, "include-dirs"))
        LIST_PUSH(arena, request.include_dirs, path_join(arena, captured->directory, "include"));
    request.includes = case_list(arena, subject, "includes");
    request.options = case_list(arena, subject, "options");
    request.standard = case_text(subject, "std");
    return request;
}

static Module *find_or_load_module(Replay *replay, const char *source, Error *err) {
    LIST_EACH (loaded, replay->modules)
        if (equal(loaded->source, source))
            return loaded->module;

    ReplayModule loaded = {source};
    CompileRequest request = request_of(replay->arena, replay->captured, source);
    if (!compile_program(replay->arena, &request, &replay->device->info, &loaded.program, err))
        return NULL;

    loaded.module = program_load(replay->arena, replay->device, &request, &loaded.program, err);
    if (loaded.module)
        LIST_PUSH(replay->arena, replay->modules, loaded);
    return loaded.module;
}

static bool load_code(Replay *replay, Error *err) {
    Device *device = replay->device;
    replay->kernels = NEW_ARRAY(replay->arena, Kernel *, replay->captured->steps.count);
    Map by_name = {0};
    for (size_t i = 0; i < replay->captured->steps.count; i++) {
        const CapturedStep *step = &replay->captured->steps.items[i];
        if (!step->is_launch)
            continue;

        const char *name = arena_format(replay->arena, "%s %s", step->source, step->symbol);
        replay->kernels[i] = map_get(&by_name, name);
        if (replay->kernels[i])
            continue;

        Module *module = find_or_load_module(replay, step->source, err);
        replay->kernels[i] = module ? device->backend->find_kernel(device, module, step->symbol, err) : NULL;
        if (!replay->kernels[i])
            return false;
        map_put(replay->arena, &by_name, name, replay->kernels[i]);
    }
    return true;
}

static bool add_pieces(Replay *replay, Error *err) {
    LIST_EACH (buffer, replay->captured->buffers) {
        size_t page_count = CEIL_DIV(buffer->size_bytes, TRIM_PAGE_BYTES);
        ReplayPiece piece = {buffer, .first_page = replay->page_count, .page_count = page_count};
        if (!place_piece(replay, &piece, err))
            return false;

        piece.before = malloc(buffer->size_bytes);
        LIST_PUSH(replay->arena, replay->pieces, piece);
        replay->page_count += page_count;
        if (!piece.before)
            return fail_errno(err, "cannot make room for '%s'", buffer->name);
    }
    return true;
}

/* Constant memory need not be within a kernel's reach, so variables are summed on the host. */
static bool sum_variable(Replay *replay, const ReplayPiece *piece, uint32_t *sums, Error *err) {
    char page[TRIM_PAGE_BYTES];
    for (size_t i = 0; i < piece->page_count; i++) {
        size_t size_bytes = MIN(sizeof page, piece->buffer->size_bytes - i * sizeof page);
        if (!replay->device->backend->read(replay->device, &piece->memory, i * sizeof page, page, size_bytes, err))
            return false;

        Hash hash = {0};
        hash_add(&hash, page, size_bytes);
        sums[piece->first_page + i] = (uint32_t)hash.low;
    }
    return true;
}

/* Of the pages from `first` up to `end`, counted in the piece. */
static bool queue_sums(Replay *replay, const ReplayPiece *piece, size_t first, size_t end, Error *err) {
    if (first == end || piece->buffer->is_variable)
        return true;

    uint64_t size_bytes = piece->buffer->size_bytes - first * TRIM_PAGE_BYTES, first_sum = piece->first_page + first;
    KernelArg args[] = {{ARG_MEMORY, .memory = &piece->memory, .offset_bytes = first * TRIM_PAGE_BYTES},
                        {ARG_BYTES, &size_bytes, sizeof size_bytes},
                        {ARG_BYTES, &(uint32_t){TRIM_PAGE_BYTES}, sizeof(uint32_t)},
                        {ARG_MEMORY, .memory = &replay->device_sums},
                        {ARG_BYTES, &first_sum, sizeof first_sum}};
    LaunchShape shape = {{(uint32_t)(end - first), 1, 1}, {32, 1, 1}};
    return replay->device->backend->launch(replay->device, NULL, replay->sums_kernel, &shape, args, COUNT(args), err);
}

static bool queue_output_sums(Replay *replay, const ReplayPiece *piece, Error *err) {
    const bool *was_changed = replay->was_changed + piece->first_page;
    const bool *first = memchr(was_changed, true, piece->page_count),
               *last = memrchr(was_changed, true, piece->page_count);
    return !first || queue_sums(replay, piece, (size_t)(first - was_changed), (size_t)(last + 1 - was_changed), err);
}

static bool sum_pages(Replay *replay, bool only_outputs, uint32_t *sums, Error *err) {
    Device *device = replay->device;
    size_t sums_bytes = replay->page_count * sizeof *sums;
    if (!device->backend->fill(device, NULL, &replay->device_sums, 0, sums_bytes, &(uint32_t){0}, sizeof *sums, err))
        return false;

    LIST_EACH (piece, replay->pieces)
        if (!(only_outputs ? queue_output_sums(replay, piece, err)
                           : queue_sums(replay, piece, 0, piece->page_count, err)))
            return false;

    if (!device->backend->read(device, &replay->device_sums, 0, sums, sums_bytes, err))
        return false;
    LIST_EACH (piece, replay->pieces)
        if (piece->buffer->is_variable && !sum_variable(replay, piece, sums, err))
            return false;
    return true;
}

/* Puts the state before or after the launch on the device, and leaves it in each piece's `before`. */
static bool load_state(Replay *replay, bool is_after, uint32_t *sums, Error *err) {
    LIST_EACH (piece, replay->pieces) {
        const CapturedBuffer *buffer = piece->buffer;
        if (!is_after && !captured_buffer_is_written(buffer))
            continue;

        const char *value = is_after && buffer->after ? buffer->after : buffer->before;
        if (!read_value(replay, value, piece, err))
            return false;
        if (!replay->device->backend->write(replay->device, &piece->memory, 0, piece->before, buffer->size_bytes, err))
            return false;
    }
    return sum_pages(replay, false, sums, err);
}

bool replay_open(Replay *replay, Error *err) {
    Arena *arena = replay->arena;
    arena_defer(arena, close_replay, replay);
    if (!load_code(replay, err) || !add_pieces(replay, err))
        return false;

    size_t count = replay->page_count + 1;
    replay->is_dropped = NEW_ARRAY(arena, bool, count);
    replay->was_changed = NEW_ARRAY(arena, bool, count);
    replay->held = NEW_ARRAY(arena, short, count);
    replay->before_sums = NEW_ARRAY(arena, uint32_t, count);
    replay->after_sums = NEW_ARRAY(arena, uint32_t, count);
    replay->start_sums = NEW_ARRAY(arena, uint32_t, count);
    replay->end_sums = NEW_ARRAY(arena, uint32_t, count);
    if (!replay->device->backend->allocate(replay->device, count * sizeof(uint32_t), &replay->device_sums, err))
        return false;

    if (!load_state(replay, true, replay->after_sums, err) || !load_state(replay, false, replay->before_sums, err))
        return false;
    for (size_t page = 0; page < replay->page_count; page++) {
        replay->was_changed[page] = replay->after_sums[page] != replay->before_sums[page];
        replay->held[page] = HOLDS_BEFORE;
    }
    return true;
}

static short wanted_in(const Replay *replay, size_t page, uint8_t pattern) {
    return (short)(replay->is_dropped[page] ? pattern : HOLDS_BEFORE);
}

static bool reset_piece(Replay *replay, const ReplayPiece *piece, uint8_t pattern, Error *err) {
    Device *device = replay->device;
    size_t end = piece->first_page + piece->page_count;

    for (size_t page = piece->first_page; page < end;) {
        short wanted = wanted_in(replay, page, pattern);
        size_t first = page;
        while (page < end && wanted_in(replay, page, pattern) == wanted && replay->held[page] != wanted)
            replay->held[page++] = wanted;
        if (page == first) {
            page++;
            continue;
        }

        size_t offset_bytes = (first - piece->first_page) * TRIM_PAGE_BYTES;
        size_t size_bytes = MIN((page - first) * TRIM_PAGE_BYTES, piece->buffer->size_bytes - offset_bytes);
        bool ok = wanted == HOLDS_BEFORE
                      ? device->backend->write(device, &piece->memory, offset_bytes, piece->before + offset_bytes,
                                               size_bytes, err)
                      : device->backend->fill(device, NULL, &piece->memory, offset_bytes, size_bytes, &pattern, 1, err);
        if (!ok)
            return false;
    }
    return true;
}

bool replay_reset(Replay *replay, uint8_t pattern, Error *err) {
    LIST_EACH (piece, replay->pieces)
        if (!reset_piece(replay, piece, pattern, err))
            return false;
    return true;
}

static KernelArg bind_argument(const Replay *replay, const CapturedArgument *argument) {
    const CapturedPointer *pointer = argument->pointers.items;
    if (argument->kind == ARG_MEMORY)
        return (KernelArg){ARG_MEMORY, .memory = &replay->pieces.items[pointer->buffer].memory,
                           .offset_bytes = pointer->offset_bytes};
    return (KernelArg){argument->kind, argument->bytes, argument->size_bytes};
}

static bool queue_launch(Replay *replay, const CapturedStep *step, Kernel *kernel, Error *err) {
    KernelArg args[step->arguments.count + 1];
    for (size_t i = 0; i < step->arguments.count; i++)
        args[i] = bind_argument(replay, &step->arguments.items[i]);

    Device *device = replay->device;
    return device->backend->launch(device, NULL, kernel, &step->shape, args, step->arguments.count, err);
}

static bool queue_transfer(Replay *replay, const CapturedTransfer *transfer, Error *err) {
    Device *device = replay->device;
    const Memory *to = &replay->pieces.items[transfer->to.buffer].memory;
    if (transfer->width)
        return device->backend->fill(device, NULL, to, transfer->to.offset_bytes, transfer->size_bytes,
                                     &transfer->value, transfer->width, err);

    const Memory *from = &replay->pieces.items[transfer->from.buffer].memory;
    return device->backend->copy(device, NULL, to, transfer->to.offset_bytes, from, transfer->from.offset_bytes,
                                 transfer->size_bytes, err);
}

static bool launch(Replay *replay, Error *err) {
    for (size_t i = 0; i < replay->captured->steps.count; i++) {
        const CapturedStep *step = &replay->captured->steps.items[i];
        bool ok = step->is_launch ? queue_launch(replay, step, replay->kernels[i], err)
                                  : queue_transfer(replay, &step->transfer, err);
        if (!ok)
            return false;
    }
    return true;
}

/* Whatever the steps leave in memory that the application then freed is right. */
static void excuse_freed_pages(Replay *replay) {
    LIST_EACH (piece, replay->pieces)
        for (size_t page = piece->first_page; piece->buffer->was_freed && page < piece->first_page + piece->page_count;
             page++)
            replay->after_sums[page] = replay->end_sums[page];
}

/* A quick trial may have left writes behind that it did not look for. */
static bool reset_and_sum(Replay *replay, uint8_t pattern, Error *err) {
    if (!replay_reset(replay, pattern, err) || !sum_pages(replay, false, replay->start_sums, err))
        return false;

    bool is_clean = true;
    for (size_t page = 0; page < replay->page_count; page++)
        if (!replay->is_dropped[page] && replay->start_sums[page] != replay->before_sums[page]) {
            replay->held[page] = HOLDS_OTHER;
            is_clean = false;
        }
    return is_clean || (replay_reset(replay, pattern, err) && sum_pages(replay, false, replay->start_sums, err));
}

bool replay_try(Replay *replay, uint8_t pattern, bool *agrees, Error *err) {
    if (!reset_and_sum(replay, pattern, err) || !launch(replay, err) ||
        !sum_pages(replay, false, replay->end_sums, err))
        return false;
    excuse_freed_pages(replay);

    *agrees = true;
    for (size_t page = 0; page < replay->page_count; page++) {
        uint32_t expected = replay->is_dropped[page] ? replay->start_sums[page] : replay->after_sums[page];
        if (replay->end_sums[page] != expected)
            *agrees = false;
        if (replay->end_sums[page] != replay->start_sums[page])
            replay->held[page] = HOLDS_OTHER;
    }
    return true;
}

bool replay_try_quickly(Replay *replay, uint8_t pattern, bool *agrees, Error *err) {
    if (!replay_reset(replay, pattern, err) || !launch(replay, err) || !sum_pages(replay, true, replay->end_sums, err))
        return false;

    *agrees = true;
    for (size_t page = 0; page < replay->page_count; page++) {
        if (!replay->was_changed[page])
            continue;
        if (replay->end_sums[page] != replay->after_sums[page])
            *agrees = false;
        if (replay->end_sums[page] != replay->before_sums[page])
            replay->held[page] = HOLDS_OTHER;
    }
    return true;
}
