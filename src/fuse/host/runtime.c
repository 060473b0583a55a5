/* Launches, and the calls of the CUDA runtime whose effects are known. */
#include <string.h>

#include "fuse/host/machine.h"

enum { COPY_HOST_TO_DEVICE = 1, COPY_DEVICE_TO_HOST = 2, COPY_DEVICE_TO_DEVICE = 3 };

typedef enum { CALL_HARMLESS, CALL_STATUS, CALL_WAIT, CALL_TIMER, CALL_ALLOCATE, CALL_FREE, CALL_TRANSFER } CallKind;

static const struct {
    const char *name;
    CallKind kind;
    int written, read; /* argument numbers; -1 for none */
} runtime_calls[] = {
    {"cudaGetLastError", CALL_STATUS},      {"cudaPeekAtLastError", CALL_STATUS},
    {"cudaGetErrorString", CALL_HARMLESS},  {"cudaGetErrorName", CALL_HARMLESS},
    {"cudaDeviceSynchronize", CALL_WAIT},   {"cudaThreadSynchronize", CALL_WAIT},
    {"cudaStreamSynchronize", CALL_WAIT},   {"cudaEventSynchronize", CALL_WAIT},
    {"cudaEventRecord", CALL_TIMER},        {"cudaEventElapsedTime", CALL_TIMER},
    {"cudaMalloc", CALL_ALLOCATE},          {"cudaMallocManaged", CALL_ALLOCATE},
    {"cudaMallocPitch", CALL_ALLOCATE},     {"cudaFree", CALL_FREE},
    {"cudaMemcpy", CALL_TRANSFER, 0, 1},    {"cudaMemcpyAsync", CALL_TRANSFER, 0, 1},
    {"cudaMemcpy2D", CALL_TRANSFER, 0, 2},  {"cudaMemcpy2DAsync", CALL_TRANSFER, 0, 2},
    {"cudaMemset", CALL_TRANSFER, 0, -1},   {"cudaMemsetAsync", CALL_TRANSFER, 0, -1},
    {"cudaMemset2D", CALL_TRANSFER, 0, -1},
};

static void add_use(Machine *machine, Event *event, Use use) {
    /* Events that happen at unknown times cannot show that a buffer is unused later. */
    if (machine->is_unordered)
        value_escape(machine, use.value);
    LIST_PUSH(machine->arena, event->uses, use);
}

static void add_slots(Machine *machine, Event *event, ArgumentSlot slot, size_t argument) {
    Arena *arena = machine->arena;
    const CType *type = slot.type;
    if (type->form == FORM_RECORD && !type->is_union && !type->has_base) {
        HostPlace *record = slot.value->record ? slot.value->record : place_new(machine, slot.value);
        LIST_EACH (field, *type->fields)
            add_slots(machine, event,
                      (ArgumentSlot){slot.parameter, arena_format(arena, "%s.%s", slot.path, field->name), field->type,
                                     place_read(machine, place_part(machine, record, field->name), field->type),
                                     field->name},
                      argument);
        return;
    }

    if (type->form == FORM_POINTER) {
        value_escape(machine, &(HostValue){.place = slot.value->place});
        add_use(machine, event, (Use){event->node, argument, slot.value, true, true, *slot.path});
    } else if (holds_pointers(type)) {
        value_escape(machine, slot.value);
        return;
    }

    if (type->form != FORM_ARRAY && type->form != FORM_RECORD)
        LIST_PUSH(arena, event->slots, slot);
}

static bool is_overloaded(const Sources *sources, const Function *kernel) {
    LIST_EACH (other, sources->functions)
        if (*other != kernel && (*other)->is_kernel && equal((*other)->full_name, kernel->full_name))
            return true;
    return false;
}

/* The compiler's macro that may decide which instance of the kernel, or of its caller, runs here; or NULL. */
static const char *cause_of_other_instance(const Machine *machine, const Function *kernel) {
    const Frame *frame = machine->frame;
    if (!kernel->is_template && !frame->function->is_template && !is_overloaded(machine->sources, kernel))
        return NULL;

    while (!frame->function->varying_constant && frame->function->is_template && frame->caller)
        frame = frame->caller;
    return frame->function->varying_constant;
}

void host_launch(Machine *machine, const Node *node) {
    const HostValue **values = NEW_ARRAY(machine->arena, const HostValue *, node->children.count);
    for (size_t i = 0; i < node->children.count; i++)
        values[i] = host_value(machine, child(node, i));

    Function *kernel = node->function;
    if (!kernel || !kernel->body || kernel->parameters.count != node->children.count - LAUNCH_ARGUMENTS) {
        for (size_t i = 0; i < node->children.count; i++)
            value_escape(machine, values[i]);
        add_barrier(machine, node, "no-source", "the source of the kernel that is launched here was not given");
        return;
    }

    Event *event = add_event(machine, EVENT_LAUNCH, node);
    machine->launch_status = value_unknown(machine, false);
    event->kernel = kernel;
    event->stream = values[LAUNCH_STREAM];
    for (size_t axis = 0; axis < 3; axis++)
        for (size_t part = LAUNCH_GRID; part <= LAUNCH_BLOCK; part++) {
            HostPlace *shape = values[part]->record ? values[part]->record : place_new(machine, values[part]);
            (part == LAUNCH_GRID ? event->grid : event->block)[axis] =
                place_part(machine, shape, (const char *[]){"x", "y", "z"}[axis])->value;
        }

    for (size_t i = 0; i < kernel->parameters.count; i++)
        add_slots(machine, event,
                  (ArgumentSlot){i, "", kernel->parameters.items[i]->type, values[LAUNCH_ARGUMENTS + i],
                                 host_name_of(machine, child(node, LAUNCH_ARGUMENTS + i))},
                  i);

    const char *cause = cause_of_other_instance(machine, kernel);
    if (cause) {
        event->code = "compiler-macro";
        event->reason = arena_format(machine->arena, "which instance of a template runs here may depend on %s", cause);
        LIST_EACH (use, event->uses)
            value_escape(machine, use->value);
    } else if (machine->is_unordered) {
        event->code = "control-flow";
        event->reason = "it stands in a lambda or another construct whose control flow is not followed";
    }
}

static void allocate(Machine *machine, const Node *node, const HostValue **arguments) {
    Arena *arena = machine->arena;
    const char *key = arena_format(arena, "%s %p", machine->frame->path, (const void *)node);
    TracedBuffer *buffer = map_get(&machine->buffers, key);
    if (!buffer) {
        buffer = NEW(arena, TracedBuffer);
        *buffer = (TracedBuffer){node, machine->depth, ends_with(node->function->name, "Managed")};
        map_put(arena, &machine->buffers, key, buffer);
        LIST_PUSH(arena, machine->trace->buffers, buffer);
    }

    HostValue *pointer = (HostValue *)value_unknown(machine, false);
    LIST_PUSH(arena, pointer->buffers, buffer);
    pointer->is_fresh = true;

    if (ends_with(node->function->name, "Pitch")) {
        /* Rows of one width probably get one pitch. */
        bool is_new;
        HostValue *pitch = value_derived(machine, "pitch", arguments[2], NULL, &is_new);
        pitch->estimate = arguments[2]->estimate;
        pitch->has_estimate = arguments[2]->has_estimate;
        place_write(machine, arguments[1]->place, pitch);
    }

    place_write(machine, arguments[0]->place, pointer);
}

/* A copy or fill on the device counts as a launch of this kernel, with one thread for each element:
 *     void copy(T *to, const T *from, long long count) { if (i < count) to[i] = from[i]; } */
static Function *builtin_kernel(Machine *machine, const CType *pointer, bool copies, Span span) {
    Arena *arena = machine->arena;
    const char *key = arena_format(arena, "%s %d", pointer->target->canonical, copies);
    Function *kernel = map_get(&machine->kernels, key);
    if (kernel)
        return kernel;

    kernel = NEW(arena, Function);
    *kernel = (Function){.name = copies ? "copy" : "clear", .span = span, .is_kernel = true};
    kernel->full_name = kernel->name;

    Node *uses[3];
    for (size_t i = 0; i < 3; i++) {
        CVariable *variable = NEW(arena, CVariable);
        *variable = (CVariable){(const char *[]){"to", "from", "count"}[i], i < 2 ? pointer : &long_type, .number = i};
        LIST_PUSH(arena, kernel->parameters, variable);
        uses[i] = node_new(arena, NODE_VARIABLE, variable->type, span);
        uses[i]->variable = variable;
    }
    kernel->variable_count = 3;

    Node *thread = node_new(arena, NODE_BUILTIN, &int_type, span),
         *zero = node_new(arena, NODE_INTEGER, &int_type, span);
    thread->text = "thread";
    Node *to = node_of(arena, NODE_INDEX, NULL, pointer->target, uses[0], thread);
    Node *from = copies ? node_of(arena, NODE_INDEX, NULL, pointer->target, uses[1], thread) : zero;
    Node *guarded = node_of(arena, NODE_IF, NULL, NULL, node_of(arena, NODE_BINARY, "<", &bool_type, thread, uses[2]),
                            node_of(arena, NODE_ASSIGN, "=", pointer->target, to, from));
    kernel->body = node_of(arena, NODE_BLOCK, NULL, NULL, guarded, NULL);

    map_put(arena, &machine->kernels, key, kernel);
    return kernel;
}

/* The host may use managed memory as soon as a copy into it returns, so that copy cannot become a kernel. */
static bool is_device_pointer(const HostValue *value) {
    LIST_EACH (buffer, value->buffers)
        if ((*buffer)->is_managed)
            return false;
    return value->buffers.count && !value->is_foreign && !value->place;
}

static void make_launch(Machine *machine, Event *event, const HostValue **arguments) {
    const Node *node = event->node;
    bool copies = equal(node->function->name, "cudaMemcpy");
    const CType *pointer = without_casts(child(node, 0))->type;
    if (pointer->form != FORM_POINTER ||
        (pointer->target->form != FORM_REAL && pointer->target->form != FORM_INTEGER) ||
        !is_device_pointer(arguments[0]) || machine->is_unordered)
        return;
    bool clears = equal(node->function->name, "cudaMemset") && arguments[1]->is_constant && arguments[1]->estimate == 0;
    if (copies ? !is_device_pointer(arguments[1]) : !clears)
        return;

    event->kind = EVENT_LAUNCH;
    event->kernel = builtin_kernel(machine, pointer, copies, node->span);
    const HostValue *count = host_arithmetic(machine, "/", arguments[2],
                                             value_constant(machine, (double)pointer->target->size_bytes), &long_type);
    for (size_t axis = 0; axis < 3; axis++)
        event->grid[axis] = event->block[axis] = value_constant(machine, 1);
    event->grid[0] = count;
    event->stream = value_constant(machine, 0);

    for (size_t i = 0; i < (copies ? 2u : 1u); i++)
        LIST_PUSH(machine->arena, event->slots,
                  (ArgumentSlot){i, "", pointer, arguments[i], host_name_of(machine, child(node, i))});
    LIST_PUSH(machine->arena, event->slots, (ArgumentSlot){2, "", &long_type, count});
}

static void transfer(Machine *machine, const Node *node, const HostValue **arguments, int written, int read) {
    Event *event = add_event(machine, EVENT_TRANSFER, node);
    if (ends_with(node->function->name, "Async"))
        event->stream = arguments[node->children.count - 1];

    for (int i = 0; i <= MAX(written, read); i++) {
        HostPlace *place = arguments[i]->place;
        bool is_element = place && place->parent && !is_identifier(place->name);
        place_lend(machine, is_element ? place->parent : place, i == read);
        if (i == written || i == read)
            add_use(machine, event, (Use){node, (size_t)i, arguments[i], i == read, i == written});
    }

    /* The direction tells which side is the host's, where the pointer's origin does not. */
    bool is_plain_copy = equal(node->function->name, "cudaMemcpy") && arguments[3]->is_constant;
    if (is_plain_copy &&
        (arguments[3]->estimate == COPY_HOST_TO_DEVICE || arguments[3]->estimate == COPY_DEVICE_TO_HOST)) {
        Use *host = &event->uses.items[arguments[3]->estimate == COPY_HOST_TO_DEVICE];
        if (!host->value->buffers.count && !machine->trace->shares_memory)
            host->value = value_constant(machine, 0);
    }

    make_launch(machine, event, arguments);
}

static void note_constant(Machine *machine, const char *name, const HostPlace *source) {
    map_put(machine->arena, &machine->trace->constants, name, (void *)source->value);
    LIST_EACH (part, source->parts)
        note_constant(machine, arena_format(machine->arena, "%s.%s", name, (*part)->name), *part);
}

/* In an error handler no launch is waiting, or none will be missed, so the handler may release the device. */
static bool may_shut_down(Machine *machine) {
    machine->trace->leaves_on_errors |= machine->is_handling_launch_error && !machine->is_about_to_exit;
    return machine->is_handling_launch_error || machine->is_about_to_exit;
}

const HostValue *host_runtime_call(Machine *machine, const Node *node, const HostValue **arguments) {
    const char *name = node->function->name;
    if (starts_with(name, "cudaMemcpyToSymbol") && arguments[1]->place && without_casts(child(node, 0))->variable)
        note_constant(machine, without_casts(child(node, 0))->variable->name, arguments[1]->place);
    if (equal(name, "cudaDeviceReset") && may_shut_down(machine))
        return value_unknown(machine, false);

    size_t row = 0;
    while (row < COUNT(runtime_calls) && !equal(runtime_calls[row].name, name))
        row++;
    if (row == COUNT(runtime_calls))
        return NULL;

    const HostValue *status = NULL;
    switch (runtime_calls[row].kind) {
    case CALL_HARMLESS:
        break;
    case CALL_STATUS:
        status = machine->launch_status;
        break;
    case CALL_WAIT:
        add_event(machine, EVENT_WAIT, node);
        /* These can also fail for reasons of their own. */
        if (machine->trace->has_graphs || equal(name, "cudaEventSynchronize"))
            machine->launch_status = NULL;
        status = machine->launch_status;
        break;
    case CALL_TIMER:
        add_event(machine, EVENT_TIMER, node);
        if (node->children.count)
            place_lend(machine, arguments[0]->place, false);
        break;
    case CALL_ALLOCATE:
        machine->launch_status = NULL;
        allocate(machine, node, arguments);
        break;
    case CALL_FREE:
        if (!may_shut_down(machine)) {
            Event *event = add_event(machine, EVENT_FREE, node);
            LIST_PUSH(machine->arena, event->uses, (Use){node, 0, arguments[0], false, true});
        }
        break;
    case CALL_TRANSFER:
        transfer(machine, node, arguments, runtime_calls[row].written, runtime_calls[row].read);
        break;
    }
    return status ? status : value_unknown(machine, false);
}
