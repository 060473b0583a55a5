#include "capture/record/steps.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "capture/record/code_files.h"
#include "capture/record/reach.h"
#include "capture/record/snapshot.h"

enum { MOST_STEPS = 20000 };

static void set_number(Arena *arena, json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_string(arena_format(arena, "%" PRIu64, number)));
}

static bool start_on_queue(Recording *recording, const AppQueue *queue) {
    const AppQueue *latest = &recording->queue;
    if (!latest->backend) {
        case_set(&recording->subject, "capture/device", queue->backend->device_name(&recording->arena, queue));
        if (!make_directories(recording->directory, &recording->err))
            return false;
    } else if (latest->backend != queue->backend || latest->context != queue->context) {
        return fail(&recording->err, STATUS_BAD_INPUT, "its steps run on more than one device or context");
    } else if (queue_kind(queue)->queues_overlap && !queue_equal(latest, queue)) {
        /* OpenCL's queues are listed as one, so the steps have to run as one. */
        if (!recording_wait(recording))
            return false;
    }

    if (queue->backend->retain && !queue_equal(latest, queue))
        queue->backend->retain(&recording->arena, queue, (Place){0});
    recording->queue = *queue;
    return json_array_size(recording->steps) < MOST_STEPS ||
           fail(&recording->err, STATUS_BAD_INPUT, "it has more than %d steps", MOST_STEPS);
}

/* Lists the step, with its queue and the steps of other queues that it waits for. Takes the reference. */
static void add_step(Recording *recording, json_t *step) {
    Arena *arena = &recording->arena;
    json_array_append_new(recording->steps, step);

    QueueClock after;
    uint32_t number = (uint32_t)json_array_size(recording->steps);
    size_t queue = order_add_step(&recording->order, &recording->queue, number, &after);
    if (queue)
        set_number(arena, step, "queue", queue);

    for (size_t i = 0; i < MOST_RECORDED_QUEUES; i++) {
        if (!after.steps[i])
            continue;
        json_t *name = json_string(arena_format(arena, "step%u", after.steps[i]));
        json_object_set(json_array_get(recording->steps, after.steps[i] - 1), "name", name);
        json_array_append_new(json_ensure_array(step, "after"), name);
    }

    /* The call's own state does not outlive it. */
    recording->queue.call = NULL;
}

static void set_axes(Arena *arena, json_t *step, const char *key, const uint32_t axes[3]) {
    int count = 3;
    while (count > 1 && axes[count - 1] <= 1)
        count--;
    for (int axis = 0; axis < count; axis++)
        json_array_append_new(json_ensure_array(step, key), json_string(arena_format(arena, "%u", axes[axis])));
}

static void set_shape(Arena *arena, json_t *step, const LaunchShape *shape) {
    set_axes(arena, step, "block", shape->block);
    set_axes(arena, step, "grid", shape->grid);
    if (shape->cluster[0])
        set_axes(arena, step, "cluster", shape->cluster);

    bool has_offset = shape->offset[0] || shape->offset[1] || shape->offset[2];
    for (int axis = 0; has_offset && axis < 3; axis++)
        json_array_append_new(json_ensure_array(step, "offset"),
                              json_string(arena_format(arena, "%" PRIu64, shape->offset[axis])));

    if (shape->shared_bytes)
        set_number(arena, step, "shared", shape->shared_bytes);
    if (shape->cooperative)
        json_object_set_new(step, "cooperative", json_string("true"));
}

static const KernelInfo *find_kernel_info(const Program *outline, const char *symbol) {
    LIST_EACH (kernel, outline->kernels)
        if (equal(kernel->symbol, symbol))
            return kernel;
    return NULL;
}

/* The name that picks the kernel in an edited source too, if one does; else its symbol. */
static const char *kernel_selector(Recording *recording, const Program *outline, const char *symbol) {
    const KernelInfo *own = find_kernel_info(outline, symbol);
    size_t namesake_count = 0;
    LIST_EACH (kernel, outline->kernels)
        namesake_count += own && equal(kernel->name, own->name);
    if (namesake_count != 1 || strpbrk(own->name, "({[&"))
        return symbol;

    const char *earlier = json_get_string(case_get(&recording->subject, "capture/symbols"), own->name);
    return !earlier || equal(earlier, symbol) ? own->name : symbol;
}

static const char *bytes_value(Arena *arena, const AppArgument *argument) {
    return arena_format(arena, "bytes:%s", format_hex(arena, argument->bytes, argument->size_bytes));
}

/* A scalar that changes from period to period gets a name, by which a replacement takes its value at each launch. */
static const char *name_varying(Recording *recording, const AppArgument *argument, const Type *type) {
    static const Scalar integers[] = {[1] = SCALAR_I8, [2] = SCALAR_I16, [4] = SCALAR_I32, [8] = SCALAR_I64};
    Arena *arena = &recording->arena;
    size_t size_bytes = argument->size_bytes;
    bool is_scalar = type && type->kind == TYPE_SCALAR && type->size_bytes == size_bytes;
    bool is_untyped = !is_scalar && size_bytes && size_bytes <= 8 && !(size_bytes & (size_bytes - 1));
    if (!is_scalar && !is_untyped)
        return NULL;

    Scalar scalar = is_scalar ? type->scalar : integers[size_bytes];
    if (!isfinite(number_as_double(scalar_load(scalar, argument->bytes))))
        return NULL;

    const char *text = is_scalar ? scalar_format(arena, scalar, argument->bytes) : bytes_value(arena, argument);
    const char *key = arena_format(arena, "%s %s", scalars[scalar].name, text);
    char *name = map_get(&recording->varying_names, key);
    if (name)
        return name;

    name = arena_format(arena, "value%zu", recording->varying_names.count);
    map_put(arena, &recording->varying_names, key, name);
    case_set_entry(&recording->subject, "let", name, text);
    case_set_entry(&recording->subject, "capture/varying", name, scalars[scalar].name);
    return name;
}

/* NULL for an argument that is a buffer of its own, whose value comes with the regions'. */
static const char *pointer_value(Arena *arena, const Region *region, Place place, size_t position) {
    uint64_t offset_bytes = place.address - region->memory.start.address;
    if (offset_bytes)
        return arena_format(arena, "@%s+%" PRIu64 "B", region->name, offset_bytes);
    if (equal(region->name, arena_format(arena, "%zu", position)))
        return NULL;
    return arena_format(arena, "@%s", region->name);
}

static const char *argument_value(Recording *recording, const AppArgument *argument, size_t position, bool varies,
                                  const Type *type) {
    Arena *arena = &recording->arena;
    if (argument->kind == ARG_LOCAL)
        return arena_format(arena, "local<u8>:%zu", argument->size_bytes);

    Place place;
    const Region *region = argument_place(argument, &place) ? region_at(recording, place) : NULL;
    if (region && region->kind != REGION_VARIABLE)
        return pointer_value(arena, region, place, position);

    const char *name = varies ? name_varying(recording, argument, type) : NULL;
    return name ? name : bytes_value(arena, argument);
}

bool recording_add_launch(Recording *recording, const AppLaunch *launch, uint64_t varying) {
    Arena *arena = &recording->arena;
    const AppBackend *backend = launch->queue.backend;
    if (launch->obstacle)
        return fail(&recording->err, STATUS_BAD_INPUT, "%s", launch->obstacle);
    if (!start_on_queue(recording, &launch->queue))
        return false;

    const RecordedModule *module = recording_add_module(recording, launch);
    if (!module)
        return false;

    const char **values = NEW_ARRAY(arena, const char *, launch->count + 1);
    if (backend->record_extras && !backend->record_extras(recording, launch, values))
        return false;
    if (!reach_and_save(recording, launch))
        return false;

    const char *symbol = tally_symbol(ledger_shared(), launch->kernel->tally);
    const char *selector = kernel_selector(recording, &module->code.outline, symbol);
    json_t *step = json_pack("{ss so}", "source", module->file, "kernel", json_text(selector));
    case_set_entry(&recording->subject, "capture/symbols", selector, symbol);
    set_shape(arena, step, &launch->shape);

    const KernelInfo *info = find_kernel_info(&module->code.outline, symbol);
    for (size_t i = 0; i < launch->count; i++) {
        bool varies = i < 64 && (varying >> i & 1);
        const Type *type = info && i < info->parameters.count ? info->parameters.items[i].type : NULL;
        const char *value = values[i] ? values[i] : argument_value(recording, &launch->arguments[i], i, varies, type);
        json_object_set_new(json_ensure_object(step, "args"), arena_format(arena, "%zu", i), json_text(value));
    }

    recording->launch_count++;
    add_step(recording, step);
    return true;
}

/* Sets one end of a copy or a fill. */
static bool set_end(Recording *recording, json_t *record, const char *key, const char *offset_key, Place place,
                    size_t size_bytes) {
    Region *region = reach_place(recording, place);
    if (!region)
        return false;
    if (!allocation_holds(region->memory, place_plus(place, size_bytes - 1)))
        return fail(&recording->err, STATUS_BAD_INPUT, "a copy or a fill runs past the end of its allocation");

    region->is_transferred = true;
    json_object_set_new(record, key, json_text(region->name));
    if (place.address != region->memory.start.address)
        set_number(&recording->arena, record, offset_key, place.address - region->memory.start.address);
    return true;
}

/* The host's side of a copy is a buffer of its own, so that a replay sends the same bytes and checks what comes back.
 */
static Region *add_host_side(Recording *recording, json_t *record, const AppTransfer *transfer) {
    bool is_upload = transfer->kind == TRANSFER_UPLOAD;
    Region region = {.kind = is_upload ? REGION_UPLOAD : REGION_DOWNLOAD,
                     .memory = {transfer->from, transfer->size_bytes}};
    region.name = arena_format(&recording->arena, "%s%zu", is_upload ? "upload" : "download", recording->regions.count);
    if (!is_upload)
        region.before = arena_format(&recording->arena, "zeros<u8>:%zu", transfer->size_bytes);

    json_object_set_new(record, is_upload ? "from" : "to", json_string(region.name));
    return recording_add_region(recording, region);
}

static bool describe_copy(Recording *recording, json_t *record, const AppTransfer *transfer) {
    /* Host memory that kernels reach is already a buffer. */
    bool is_upload = transfer->kind == TRANSFER_UPLOAD && !region_at(recording, transfer->from);
    bool is_download = transfer->kind == TRANSFER_DOWNLOAD && !region_at(recording, transfer->to);
    if (!is_upload && !set_end(recording, record, "from", "from-offset", transfer->from, transfer->size_bytes))
        return false;
    if (!is_download && !set_end(recording, record, "to", "to-offset", transfer->to, transfer->size_bytes))
        return false;

    Region *host = is_upload || is_download ? add_host_side(recording, record, transfer) : NULL;
    if (!reach_and_save(recording, NULL))
        return false;
    if (!is_download)
        return true;

    if (!recording_wait(recording))
        return false;
    return region_save_after(recording, host);
}

static bool describe_fill(Recording *recording, json_t *record, const AppTransfer *transfer) {
    if (!set_end(recording, record, "to", "offset", transfer->to, transfer->size_bytes))
        return false;

    set_number(&recording->arena, record, "value", transfer->value);
    set_number(&recording->arena, record, "width", transfer->width);
    return reach_and_save(recording, NULL);
}

bool recording_add_transfer(Recording *recording, const AppTransfer *transfer) {
    if (!transfer->size_bytes)
        return true;
    if (!start_on_queue(recording, &transfer->queue))
        return false;

    bool is_fill = transfer->kind == TRANSFER_FILL;
    json_t *record = json_keep(&recording->arena, json_object());
    if (!(is_fill ? describe_fill : describe_copy)(recording, record, transfer))
        return false;

    set_number(&recording->arena, record, "bytes", transfer->size_bytes);
    add_step(recording, json_pack("{sO}", is_fill ? "fill" : "copy", record));
    return true;
}
