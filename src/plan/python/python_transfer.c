#include "plan/python/python_transfer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "device/cuda/sharing.h"
#include "memory/save.h"
#include "plan/python/python_process.h"

int cuda_number_of(MemorySpan span) {
    const DeviceInfo *device = &span.device_state->device->info;
    if (is_host_memory(span.device_state) || !device_capabilities(device)->has_nvidia_stack)
        return NO_CUDA_DEVICE;
    return device->index;
}

bool is_from_this_process(const json_t *reply) {
    return json_get_integer(reply, "process") == getpid();
}

typedef struct {
    int descriptor;
    char *bytes;
    size_t size_bytes;
} SharedCopy;

static void release_shared_copy(void *object) {
    const SharedCopy *copy = object;
    if (copy->bytes != MAP_FAILED)
        munmap(copy->bytes, copy->size_bytes);
    close(copy->descriptor);
}

static bool lend_copy(Arena *scratch, size_t offset_bytes, Loan *loan, Error *err) {
    SharedCopy *copy = NEW(scratch, SharedCopy);
    *copy = (SharedCopy){memfd_create("lent to python", MFD_CLOEXEC), MAP_FAILED, loan->whole.size_bytes};
    arena_defer(scratch, release_shared_copy, copy);

    if (ftruncate(copy->descriptor, (off_t)copy->size_bytes) == 0)
        copy->bytes = mmap(NULL, copy->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, copy->descriptor, 0);
    if (copy->bytes == MAP_FAILED)
        return fail_errno(err, "cannot share %zu bytes with Python", copy->size_bytes);

    loan->copy = copy->bytes;
    const char *path = arena_format(scratch, "/proc/%d/fd/%d", getpid(), copy->descriptor);
    json_object_update_new(loan->description, json_pack("{ss sI si}", "path", path, "offset", (json_int_t)offset_bytes,
                                                        "device", NO_CUDA_DEVICE));
    return span_read(loan->whole, 0, loan->copy, copy->size_bytes, err);
}

bool loan_begin(Arena *scratch, bool is_to_this_process, MemorySpan whole, MemorySpan part, Loan *loan, Error *err) {
    int device = cuda_number_of(part);
    *loan =
        (Loan){json_keep(scratch, json_pack("{sI si}", "bytes", (json_int_t)part.size_bytes, "device", device)), whole};
    if (!part.size_bytes)
        return true;

    if (is_to_this_process && (device != NO_CUDA_DEVICE || is_host_memory(part.device_state))) {
        uint64_t address = part.memory.address + part.offset_bytes;
        json_object_set_new(loan->description, "address", json_integer((json_int_t)address));
        return true;
    }

    const char *handle =
        device == NO_CUDA_DEVICE ? NULL : cuda_export_memory(scratch, part.device_state->device, &part.memory);
    if (!handle)
        return lend_copy(scratch, part.offset_bytes - whole.offset_bytes, loan, err);

    json_object_update_new(loan->description,
                           json_pack("{ss sI}", "handle", handle, "offset", (json_int_t)part.offset_bytes));
    return true;
}

bool loan_end(const Loan *loan, Error *err) {
    return !loan->copy || span_write(loan->whole, 0, loan->copy, loan->whole.size_bytes, err);
}

/* An array that Python holds on a device. */
typedef struct {
    const char *path, *token;
    bool is_in_this_process;
} HeldArray;

static bool load_held_array(const void *foreign, MemorySpan to, Error *err) {
    const HeldArray *held = foreign;
    Arena scratch = {0};
    Loan loan;
    bool ok =
        loan_begin(&scratch, held->is_in_this_process, to, to, &loan, err) && ON_DEVICE(to.device_state, finish, err);
    if (ok) {
        json_t *reply;
        json_t *request = json_pack("{ss so ss sO}", "ask", "fill", "file", json_text(held->path), "token", held->token,
                                    "loan", loan.description);
        ok = python_ask(&scratch, json_keep(&scratch, request), &reply, err) && loan_end(&loan, err);
    }

    arena_free(&scratch);
    return ok;
}

static bool describe_held_array(Arena *arena, const HeldArray *held, const json_t *array, TypeRule rule, Buffer *buffer,
                                Error *err) {
    NpyHeader header = {.dtype = json_get_string(array, "type"), .has_scalar = true, .count = 1};
    const json_t *shape = json_object_get(array, "shape");
    if (!scalar_from_name(header.dtype, &header.scalar) || json_array_size(shape) > MOST_AXES)
        return fail(err, STATUS_BAD_INPUT, "the array's type or shape is not supported");

    header.item_bytes = scalars[header.scalar].size_bytes;
    header.shape.rank = (unsigned)json_array_size(shape);
    for (unsigned axis = 0; axis < header.shape.rank; axis++) {
        header.shape.extent[axis] = (uint64_t)json_integer_value(json_array_get(shape, axis));
        header.count *= header.shape.extent[axis];
    }
    if (is_padded_triple(&buffer->layout) && header.shape.extent[header.shape.rank - 1] != 4)
        return fail(err, STATUS_BAD_INPUT, "on a device, an array of %s needs a last axis of 4",
                    layout_name(&buffer->layout));

    buffer->source = (Source){.kind = SOURCE_FOREIGN, .load_foreign = load_held_array, .foreign = held};
    hash_add_string(&buffer->key, held->path);
    hash_add_string(&buffer->key, held->token);
    return describe_npy_header(arena, &header, rule, buffer, err);
}

bool describe_python_array(Arena *arena, const char *path, const json_t *reply, const json_t *array, TypeRule rule,
                           Buffer *buffer, Error *err) {
    const char *token = json_get_string(array, "token");
    if (token) {
        HeldArray *held = NEW(arena, HeldArray);
        *held = (HeldArray){arena_strdup(arena, path), arena_strdup(arena, token), is_from_this_process(reply)};
        return describe_held_array(arena, held, array, rule, buffer, err);
    }

    Bytes npy;
    if (!file_read(arena, json_get_string(array, "path"), MOST_PYTHON_ARRAY_BYTES, &npy, err))
        return false;
    return describe_npy(arena, npy, json_get_string(array, "type"), rule, buffer, err);
}

json_t *describe_buffers(Arena *scratch, Buffers buffers) {
    json_t *rows = json_array();
    LIST_EACH (each, buffers) {
        const Buffer *buffer = *each;
        const Layout *layout = &buffer->layout;
        bool is_vector = is_padded_triple(layout) && type_from_spelling(scratch, layout_name(layout), true);
        json_array_append_new(rows, json_pack("{so sI sb sb sb sb}", "name", json_text(buffer->name), "bytes",
                                              (json_int_t)buffer_bytes(buffer), "is_writable",
                                              buffer->is_writable && buffer->role != ROLE_SCRATCH, "is_output",
                                              buffer->role != ROLE_DATA, "is_variable", buffer->symbol != NULL,
                                              "is_padded_vector", is_vector));
    }
    return rows;
}

Handover handover_of(const json_t *request, const json_t *reply) {
    return (Handover){json_object_get(reply, "forms"), json_get_string(request, "folder"), is_from_this_process(reply)};
}

bool is_wanted(const Handover *handover, const Buffer *buffer) {
    return json_object_get(handover->forms, buffer->name) != NULL;
}

/* Only NumPy has records. */
bool wants_device(const Handover *handover, const Buffer *buffer) {
    return equal(json_get_string(handover->forms, buffer->name), "device") && buffer->layout.is_uniform;
}

Buffer form_of_buffer(Arena *scratch, const Handover *handover, const Buffer *buffer, bool in_double) {
    Buffer form = {.name = buffer->name, .layout = buffer->layout, .shape = buffer->shape, .count = buffer->count};
    if (!layout_is_real(&buffer->layout))
        return form;

    bool is_for_numpy = equal(json_get_string(handover->forms, buffer->name), "numpy");
    if (in_double || (is_for_numpy && !scalars[buffer->layout.leaves.items[0].scalar].numpy)) {
        form.layout = layout_of(scratch, scalar_type(scratch, in_double ? SCALAR_F64 : SCALAR_F32));
        form.count *= layout_lane_width(&buffer->layout);
        form.shape = buffer_value_shape(buffer);
    }
    return form;
}

bool hand_over(Arena *scratch, const Handover *handover, const Buffer *form, MemorySpan contents, json_t *row,
               Error *err) {
    const Layout *layout = &form->layout;
    Shape shape = buffer_value_shape(form);
    json_object_update_new(row, json_pack("{ss? sI s[]}", "type",
                                          layout->is_uniform ? scalars[layout->leaves.items[0].scalar].name : NULL,
                                          "handed_bytes", (json_int_t)contents.size_bytes, "shape"));
    for (unsigned axis = 0; axis < shape.rank; axis++)
        json_array_append_new(json_object_get(row, "shape"), json_integer((json_int_t)shape.extent[axis]));

    if (!wants_device(handover, form)) {
        const char *path = arena_format(scratch, "%s/%p.npy", handover->folder, (void *)row);
        json_object_set_new(row, "path", json_text(path));
        return save_buffer(scratch, form, contents, path, err);
    }

    Loan loan;
    if (!loan_begin(scratch, handover->is_to_this_process, contents, contents, &loan, err))
        return false;
    json_object_set(row, "loan", loan.description);
    return ON_DEVICE(contents.device_state, finish, err);
}

static void release_span(void *span) {
    span_release(span);
}

bool scratch_span(Arena *scratch, DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err) {
    if (!span_allocate(device_state, size_bytes, span, err))
        return false;
    arena_defer(scratch, release_span, arena_copy(scratch, span, sizeof *span));
    return true;
}
