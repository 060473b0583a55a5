/* Calls: into the program's own functions, which are followed, and into libraries, which are assumed to keep no
 * pointer to the caller's variables. */
#include <math.h>
#include <string.h>

#include "fuse/host/machine.h"

enum { CALL_DEPTH_LIMIT = 64 };

static bool is_running(const Machine *machine, const Function *function) {
    int depth = 0;
    for (const Frame *frame = machine->frame; frame; frame = frame->caller)
        if (frame->function == function || ++depth > CALL_DEPTH_LIMIT)
            return true;
    return false;
}

static Frame new_frame(Machine *machine, const Function *function, const Node *call) {
    Arena *arena = machine->arena;
    return (Frame){.caller = machine->frame,
                   .function = function,
                   .variables = NEW_ARRAY(arena, HostPlace *, function->variable_count),
                   .argument_names = NEW_ARRAY(arena, const char *, function->variable_count),
                   .path = arena_format(arena, "%s %p", machine->frame ? machine->frame->path : "", (const void *)call),
                   .number = ++machine->next_number};
}

static const char *followed_key(const Machine *machine, const Function *function) {
    return arena_format(machine->arena, "%p", (const void *)function);
}

bool was_followed(const Machine *machine, const Function *function) {
    return map_get(&machine->followed, followed_key(machine, function));
}

static void run_frame(Machine *machine, Frame *frame) {
    size_t mark = machine->writes.count;
    unsigned scope = machine->scope;
    Jump jump = machine->jump;
    size_t throws_before = machine->throws;

    machine->jump = JUMP_NONE;
    machine->frame = frame;
    map_put(machine->arena, &machine->followed, followed_key(machine, frame->function), machine);
    host_statement(machine, frame->function->body);
    if (machine->jump || frame->leaves_on_error)
        merge_writes(machine, mark, 0);

    machine->frame = frame->caller;
    /* An exception leaves the caller too. */
    bool throws = machine->throws != throws_before;
    machine->jump = throws ? JUMP_RETURN : jump;
    machine->scope = throws ? ++machine->next_number : scope;
}

const char *host_name_of(Machine *machine, const Node *node) {
    node = without_casts(node);
    if (node->kind == NODE_MEMBER)
        return node->text;

    if (node->kind == NODE_INDEX && child(node, 1)->kind == NODE_INTEGER && host_name_of(machine, child(node, 0)))
        return arena_format(machine->arena, "%s_%lld", host_name_of(machine, child(node, 0)),
                            (long long)child(node, 1)->integer);
    bool has_one_operand = node->kind == NODE_CALL && node->function && node->children.count == 1;
    if (has_one_operand && (node->function->is_method || equal(node->function->name, "raw_pointer_cast")))
        return host_name_of(machine, child(node, 0)); /* buffer.get() */

    if (node->kind != NODE_VARIABLE)
        return NULL;
    const CVariable *variable = node->variable;
    bool is_passed = !variable->is_global && variable->number < machine->frame->function->variable_count &&
                     machine->frame->argument_names[variable->number];
    return is_passed ? machine->frame->argument_names[variable->number] : variable->name;
}

static const HostValue *follow_call(Machine *machine, const Node *node, HostPlace *self, HostPlace **result_place) {
    const Function *function = node->function;
    Frame frame = new_frame(machine, function, node);
    size_t first = node->kind == NODE_CALL && function->is_method;
    frame.self = first ? host_place(machine, child(node, 0)) : self;

    for (size_t i = first; i < node->children.count; i++) {
        if (i - first >= function->parameters.count) {
            value_escape(machine, host_value(machine, child(node, i)));
            continue;
        }

        const CVariable *parameter = function->parameters.items[i - first];
        HostPlace *place = parameter->type->is_reference ? host_place(machine, child(node, i))
                                                         : place_new(machine, value_constant(machine, 0));
        if (!parameter->type->is_reference)
            place_write(machine, place, host_value(machine, child(node, i)));
        frame.variables[parameter->number] = place;
        frame.argument_names[parameter->number] = host_name_of(machine, child(node, i));
    }

    run_frame(machine, &frame);
    if (result_place)
        *result_place = frame.result_place;
    return frame.result ? frame.result : value_unknown(machine, false);
}

static double least(double a, double b) {
    return MIN(a, b);
}
static double greatest(double a, double b) {
    return MAX(a, b);
}
static double rounded_up(double a, double unused) {
    (void)unused;
    return ceil(a);
}
static double rounded_down(double a, double unused) {
    (void)unused;
    return floor(a);
}

/* The functions that sizes and launch shapes are computed with. */
static const struct {
    const char *name;
    double (*compute)(double a, double b);
} size_functions[] = {{"min", least},          {"max", greatest},        {"ceil", rounded_up}, {"ceilf", rounded_up},
                      {"floor", rounded_down}, {"floorf", rounded_down}, {"pow", pow}};

static const HostValue *compute_size(Machine *machine, const Node *node) {
    size_t count = node->children.count;
    if (node->function->is_method || !count || count > 2 || holds_pointers(node->type) ||
        node->type->form == FORM_RECORD)
        return NULL;

    for (size_t i = 0; i < COUNT(size_functions); i++) {
        if (!equal(node->function->name, size_functions[i].name))
            continue;

        const HostValue *a = host_value(machine, child(node, 0));
        const HostValue *b = count > 1 ? host_value(machine, child(node, 1)) : a;
        double result = size_functions[i].compute(a->estimate, b->estimate);
        if (a->is_constant && b->is_constant)
            return value_constant(machine, result);

        bool is_new;
        HostValue *value = value_derived(machine, size_functions[i].name, a, b, &is_new);
        value->has_estimate = a->has_estimate && b->has_estimate;
        value->estimate = result;
        return value;
    }
    return NULL;
}

static bool run_special_call(Machine *machine, const Node *node, HostPlace *self) {
    const Function *function = node->function;
    if (equal(function->full_name, "std::swap") && node->children.count == 2 && !child(node, 0)->type->has_base) {
        HostPlace *a = host_place(machine, child(node, 0)), *b = host_place(machine, child(node, 1));
        const HostValue *first = place_read(machine, a, child(node, 0)->type);
        place_write(machine, a, place_read(machine, b, child(node, 0)->type));
        place_write(machine, b, first);
        return true;
    }

    if (node->kind != NODE_CONSTRUCT || !equal(function->name, "dim3") || node->children.count != 3)
        return false;

    for (size_t axis = 0; axis < 3; axis++) {
        const Node *extent = child(node, axis);
        place_write(machine, place_part(machine, self, (const char *[]){"x", "y", "z"}[axis]),
                    extent->kind == NODE_DEFAULT ? value_constant(machine, 1) : host_value(machine, extent));
    }
    return true;
}

/* Libraries that work on the device, or that run code of the program's or wait for other threads. */
static bool is_device_library(const Function *function) {
    static const char *const prefixes[] = {
        "cu",  "nccl", "nvshmem",  "npp",         "MPI_", "thrust::",       "acc_",
        "omp", "gl",   "pthread_", "std::thread", "sem_", "std::condition", "longjmp"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(function->full_name, prefixes[i]))
            return true;
    return false;
}

static void lose_globals(Machine *machine) {
    LIST_EACH (global, machine->sources->globals)
        if ((*global)->is_user && (*global)->space == SPACE_HOST && !(*global)->type->is_const)
            place_leak(machine, variable_place(machine, *global));
}

/* Whether it may point to data rather than to a message or a file, as the pointers in an error check do. */
static bool may_point_to_data(const CType *type) {
    return type->form == FORM_POINTER && !equal(type->target->canonical, "char") &&
           !equal(type->target->canonical, "_IO_FILE");
}

/* A function that is passed along may be called back, but one such as std::endl is harmless. */
static bool names_own_function(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_FUNCTION && (node->function->is_user || is_device_library(node->function));
}

/* std::function calls what it holds; methods such as reset and clear destroy it. */
static bool runs_what_it_holds(const Function *function) {
    static const char *accessors[] = {"operator[]", "at", "data", "front", "back", "begin", "end"};
    if (!function->is_method)
        return false;

    if (equal(function->name, "operator()"))
        return starts_with(function->full_name, "std::function") || starts_with(function->full_name, "std::_Bind");
    return function->owner->has_destructor && !function->owner->is_const &&
           !strings_contain((Strings){accessors, COUNT(accessors)}, function->name);
}

/* C code cannot throw, but C++ libraries and the parts of the program that are not followed can. */
static bool may_throw(const Function *function) {
    if (!function)
        return true;
    return !function->is_noexcept && (function->is_user || strstr(function->full_name, "::"));
}

/* Whether a library may keep a way to memory that the host shares with the device, in its object or its result. */
static bool lends_shared_memory(const Node *call, size_t index, const HostValue *argument) {
    const Function *function = call->function;
    bool is_method = call->kind == NODE_CALL && function && function->is_method;
    if (is_method ? !index : !holds_pointers(call->type))
        return false;

    const CType *declared = parameter_type(call, index);
    bool is_address = may_point_to_data(child(call, index)->type) || (declared && declared->is_reference);
    return argument->buffers.count || (argument->is_foreign && is_address);
}

/* Any object of a library's may, and so may bytes that came from one. */
static bool may_hold_lent_memory(const Node *given, const HostValue *argument) {
    if (given->type->form == FORM_RECORD)
        return true;

    bool is_bytes = given->type->form == FORM_POINTER && equal(given->type->target->canonical, "char");
    return is_bytes && argument->is_foreign && without_casts(given)->kind != NODE_LITERAL;
}

/* Lets a callee that is not followed have one argument. Returns whether it may reach the device through that. */
static bool hand_over(Machine *machine, const Node *call, size_t index, const HostValue *argument) {
    const Function *function = call->function;
    const CType *declared = parameter_type(call, index), *given = child(call, index)->type;
    bool only_reads = false;
    if (declared && declared->is_reference)
        only_reads = declared->is_const;
    else if (declared && declared->form == FORM_POINTER)
        only_reads = declared->target->is_const;

    bool may_be_shared = argument->is_foreign && machine->trace->shares_memory && may_point_to_data(given);
    may_be_shared |= machine->has_lent_shared_memory && may_hold_lent_memory(child(call, index), argument);
    if (machine->trace->shares_memory)
        machine->has_lent_shared_memory |= lends_shared_memory(call, index, argument);
    bool reaches_device = argument->buffers.count || may_be_shared;

    /* A library keeps no pointer, except that std::ref, make_shared and the like keep what they are given. */
    bool may_keep =
        !function || function->is_user || (starts_with(function->full_name, "std::") && holds_pointers(given));
    HostPlace *place = argument->place;
    bool is_whole_array = place && place->parent && !is_identifier(place->name);
    if (place && !may_keep)
        place_lend(machine, is_whole_array ? place->parent : place, only_reads);
    else
        value_escape(machine, is_whole_array ? value_address(machine, place->parent) : argument);
    return reaches_device;
}

/* Returns a value that is the same for two calls if their functions and arguments are. */
static const HostValue *evaluate_arguments(Machine *machine, const Node *call, const HostValue **arguments) {
    const Function *function = call->function;
    bool is_new, has_object = function && call->kind == NODE_CALL && function->is_method;
    const HostValue *key = value_derived(machine, function ? function->full_name : "()", NULL, NULL, &is_new);

    for (size_t i = 0; i < call->children.count; i++) {
        const CType *type = parameter_type(call, i);
        bool is_lent = (has_object && !i) || (type && type->is_reference);
        const Node *argument = child(call, i);
        arguments[i] = is_lent ? value_address(machine, host_place(machine, argument)) : host_value(machine, argument);

        const HostPlace *place = arguments[i]->place;
        bool is_const_reference = is_lent && type && type->is_const;
        bool is_by_value = is_const_reference && place && !place->array;
        key = value_derived(machine, ",", key, is_by_value ? place->value : arguments[i], &is_new);
    }
    return key;
}

static const HostValue *result_of_unseen_call(Machine *machine, const Node *call, const HostValue *key) {
    const Function *function = call->function;
    bool is_library = function && !function->is_user;
    bool is_accessor = is_library && call->kind == NODE_CALL && function->is_method && call->type->form == FORM_POINTER;
    if (!is_accessor) {
        bool is_host_allocation = is_library && !is_device_library(function) && ends_with(function->name, "alloc");
        return value_unknown(machine, call->type->form != FORM_INTEGER && !is_host_allocation);
    }

    /* A container's accessor probably gives the same pointer each time. */
    bool is_new;
    HostValue *value = value_derived(machine, "()", key, NULL, &is_new);
    value->is_foreign = true;
    value->depth = MAX(value->depth, machine->depth);
    return value;
}

static const HostValue *call_unseen_code(Machine *machine, const Node *node, HostPlace *self) {
    Arena *arena = machine->arena;
    const Function *function = node->function;
    const HostValue **arguments = NEW_ARRAY(arena, const HostValue *, node->children.count + 1);
    const HostValue *key = evaluate_arguments(machine, node, arguments);
    const HostValue *status = function && !function->body ? host_runtime_call(machine, node, arguments) : NULL;
    if (status)
        return status;

    bool is_library = function && !function->is_user;
    bool reaches_device = !is_library || is_device_library(function);
    bool may_call_back = !function || function->body;
    for (size_t i = 0; i < node->children.count; i++) {
        reaches_device |= hand_over(machine, node, i, arguments[i]);
        may_call_back |= node_contains(child(node, i), names_own_function, NULL);
    }
    if (self && !is_library)
        place_leak(machine, self);
    if (may_call_back)
        lose_globals(machine);

    if (function && starts_with(function->full_name, "std::"))
        reaches_device |= machine->trace->has_device_callbacks || runs_what_it_holds(function);
    if (reaches_device || may_call_back) {
        const char *callee = function ? arena_format(arena, "'%s'", function->name) : "a call through a pointer";
        add_barrier(machine, node, "unknown-call", arena_format(arena, "%s may use the device", callee));
    }

    bool is_long_jump = function && strstr(function->name, "longjmp");
    if (is_exit_call(node))
        note_exit(machine, node);
    else if (is_long_jump || may_throw(function))
        note_possible_throw(machine, node, is_long_jump);
    return result_of_unseen_call(machine, node, key);
}

static bool is_thrust_call(const Node *node, const char *name) {
    return node->kind == NODE_CALL && node->function && starts_with(node->function->full_name, "thrust::") &&
           equal(node->function->name, name) && node->children.count == 1;
}

/* raw_pointer_cast(v.data()) and v.data().get() do nothing on the device, and give one pointer while v stays. */
static const HostValue *thrust_vector_data(Machine *machine, const Node *node) {
    if (!is_thrust_call(node, "raw_pointer_cast") && !is_thrust_call(node, "get"))
        return NULL;
    const Node *data = without_casts(child(node, 0));
    if (!is_thrust_call(data, "data"))
        return NULL;

    HostPlace *vector = host_place(machine, child(data, 0));
    bool is_new;
    HostValue *value =
        value_derived(machine, "data", value_address(machine, vector), vector ? vector->value : NULL, &is_new);
    value->is_foreign = true;
    value->depth = MAX(value->depth, machine->depth);
    return value;
}

const HostValue *run_host_call(Machine *machine, const Node *node, HostPlace *self, HostPlace **result_place) {
    Function *function = node->function;

    const HostValue *data = thrust_vector_data(machine, node);
    if (data)
        return data;

    if (function && function->body && !function->is_virtual && !function->is_too_large &&
        !is_running(machine, function))
        return follow_call(machine, node, self, result_place);
    if (function && function->body)
        function->is_called_unseen = true;

    if (function && function->is_defaulted && !node->children.count) {
        /* A base class's constructor is not shown, and may keep the object's address. */
        if (function->is_user && holds_pointers(node->type) && node->type->has_base)
            place_leak(machine, self);
        return value_unknown(machine, false);
    }

    if (function && !function->is_user) {
        const HostValue *size = compute_size(machine, node);
        if (size)
            return size;
        if (run_special_call(machine, node, self))
            return value_unknown(machine, false);
    }
    return call_unseen_code(machine, node, self);
}

void run_root(Machine *machine, const Function *function) {
    Frame frame = new_frame(machine, function, function->body);
    LIST_EACH (parameter, function->parameters)
        frame.variables[(*parameter)->number] =
            place_new(machine, value_unknown(machine, holds_pointers((*parameter)->type)));
    frame.self = place_new(machine, value_unknown(machine, true));

    machine->scope = ++machine->next_number;
    run_frame(machine, &frame);
}
