/* Runs host expressions on the abstract machine. */
#include <math.h>
#include <string.h>

#include "base/expr.h"
#include "fuse/host/machine.h"

enum { STEP_LIMIT = 400000, MOST_FOLLOWED_ELEMENTS = 64 };

Event *add_event(Machine *machine, EventKind kind, const Node *node) {
    Event *event = NEW(machine->arena, Event);
    *event = (Event){.kind = kind,
                     .node = node,
                     .scope = machine->scope,
                     .caller = machine->frame->function,
                     .call_number = machine->frame->number,
                     .loop = machine->loop,
                     .branch = machine->branch,
                     .number = machine->trace->events.count};
    if (kind != EVENT_WAIT)
        machine->launch_status = NULL;
    if (machine->events)
        LIST_PUSH(machine->arena, *machine->events, event);
    return event;
}

void add_barrier(Machine *machine, const Node *node, const char *code, const char *reason) {
    Event *event = add_event(machine, EVENT_BARRIER, node);
    event->code = code;
    event->reason = reason;
}

static void initialize_item(Machine *machine, HostPlace *place, const CType *type, size_t index, const Node *item) {
    if (type->form == FORM_ARRAY && index < MOST_FOLLOWED_ELEMENTS) {
        initialize_place(machine, place_element(machine, place, value_constant(machine, (double)index)), type->target,
                         item);
        return;
    }

    bool is_plain_record = type->form == FORM_RECORD && !type->has_base && !type->is_union;
    const CField *field = is_plain_record && index < type->fields->count ? &type->fields->items[index] : NULL;
    if (field && !field->type->is_reference && item->kind != NODE_OTHER) {
        initialize_place(machine, place_part(machine, place, field->name), field->type, item);
    } else if (item->kind != NODE_INTEGER && item->kind != NODE_LITERAL) {
        run_unfollowed(machine, item);
        place_leak(machine, place);
    }
}

void initialize_place(Machine *machine, HostPlace *place, const CType *type, const Node *initializer) {
    bool is_partly_hidden = type->has_hidden_initializers && holds_pointers(type);
    if (initializer->kind == NODE_CONSTRUCT) {
        if (is_partly_hidden)
            place_write(machine, place, value_unknown(machine, true));
        run_host_call(machine, initializer, place, NULL);
    } else if (initializer->kind == NODE_LIST && (type->form == FORM_ARRAY || type->form == FORM_RECORD)) {
        place_write(machine, place, is_partly_hidden ? value_unknown(machine, true) : value_constant(machine, 0));
        for (size_t i = 0; i < initializer->children.count; i++)
            initialize_item(machine, place, type, i, child(initializer, i));
    } else {
        place_write(machine, place, host_value(machine, initializer));
    }
}

HostPlace *variable_place(Machine *machine, const CVariable *variable) {
    Arena *arena = machine->arena;
    if (!variable->is_global) {
        Frame *frame = machine->frame;
        return variable->number < frame->function->variable_count ? frame->variables[variable->number] : NULL;
    }

    const char *key = arena_format(arena, "%p", (const void *)variable);
    HostPlace *place = map_get(&machine->globals, key);
    if (place)
        return place;

    place = place_new(machine, value_constant(machine, 0));
    place->name = "global";
    place->birth = 0;
    map_put(arena, &machine->globals, key, place);
    if (variable->initializer) {
        /* This happened before main, whatever loop or branch first mentions the variable. */
        size_t mark = machine->writes.count;
        bool is_lazy = starts_with(variable->name, "static ") && !variable->type->is_const;
        bool is_literal = !node_contains_kind(variable->initializer, NODE_VARIABLE);
        if (variable->type->is_reference || (is_lazy && !is_literal)) {
            run_unfollowed(machine, variable->initializer);
            place_leak(machine, place);
        } else {
            initialize_place(machine, place, variable->type, variable->initializer);
            machine->writes.count = mark;
        }
    }

    bool is_exported = machine->trace->is_open && variable->is_external && !variable->type->is_const;
    if (!variable->is_user || variable->space != SPACE_HOST || is_exported)
        place_leak(machine, place);
    return place;
}

static void touch_shared_memory(Machine *machine, const Node *node) {
    add_barrier(machine, node, "host-access", "the host may touch managed or mapped memory here");
}

static HostPlace *dereference(Machine *machine, const Node *node, const HostValue *pointer) {
    if (pointer->place)
        return pointer->place;

    value_escape(machine, pointer);
    if (pointer->buffers.count || (pointer->is_foreign && machine->trace->shares_memory)) {
        touch_shared_memory(machine, node);
        return NULL;
    }

    return node->type->form == FORM_RECORD || node->type->form == FORM_POINTER ? place_behind(machine, pointer) : NULL;
}

static const HostValue *pointer_plus(Machine *machine, const HostValue *pointer, const HostValue *count,
                                     const char *operation) {
    if (count->is_constant && count->estimate == 0)
        return pointer;

    if (pointer->place) {
        HostPlace *array = pointer->place->array ? pointer->place->array : pointer->place->parent;
        if (array && equal(pointer->place->name, "0") && equal(operation, "+"))
            return value_address(machine, place_element(machine, array, count));
        place_leak(machine, array ? array : pointer->place);
        return value_unknown(machine, true);
    }

    bool is_new;
    HostValue *value = value_derived(machine, operation, pointer, count, &is_new);
    value->buffers = pointer->buffers;
    value->is_foreign = pointer->is_foreign;
    value->is_offset = true;
    return value;
}

/* Splits a value into `*base` plus a constant, and returns the constant. */
static double added_constant(const HostValue *value, const HostValue **base) {
    if (value->operation == '+' && value->left->is_constant) {
        *base = value->right;
        return value->left->estimate;
    }
    if (value->operation == '+' && value->right->is_constant) {
        *base = value->left;
        return value->right->estimate;
    }

    *base = value;
    return 0;
}

/* (base + addend) % divisor */
static const HostValue *sum_modulo(Machine *machine, const HostValue *base, double addend, const HostValue *divisor,
                                   const CType *type) {
    const HostValue *sum = host_arithmetic(machine, "+", base, value_constant(machine, addend), type);
    return host_arithmetic(machine, "%", sum, divisor, type);
}

/* Sees through the ways in which a program takes turns between buffers: t % 2, 1 - turn, turn ^ 1. */
static const HostValue *simplified(Machine *machine, const char *operation, const HostValue *a, const HostValue *b,
                                   const CType *type) {
    const HostValue *base, *one = value_constant(machine, 1), *two = value_constant(machine, 2);
    double addend = added_constant(a, &base);
    bool flips = (equal(operation, "-") && a == one) || (equal(operation, "^") && b == one);
    const HostValue *flipped = a == one ? b : a;
    if (type->form != FORM_INTEGER || (a->is_constant && b->is_constant))
        return NULL;
    if (equal(operation, "+") && b->is_constant && (addend != 0 || b->estimate == 0)) {
        double total = addend + b->estimate;
        return total == 0 ? base : host_arithmetic(machine, "+", base, value_constant(machine, total), type);
    }

    if (equal(operation, "&") && b == one)
        return host_arithmetic(machine, "%", a, two, type);
    if (equal(operation, "%") && b->is_constant && b->estimate > 0 && addend >= b->estimate)
        return sum_modulo(machine, base, fmod(addend, b->estimate), b, type);
    if (equal(operation, "%") && base->operation == '%' && base->right == b)
        return sum_modulo(machine, base->left, addend, b, type);

    if (!flips)
        return NULL;
    if (flipped->operation == '%' && flipped->right == two)
        return sum_modulo(machine, flipped->left, 1, two, type);

    /* Two flips of one kind cancel. */
    if (flipped->operation != operation[0])
        return NULL;
    if (flipped->operation == '-')
        return flipped->left == one ? flipped->right : NULL;
    return flipped->right == one ? flipped->left : NULL;
}

const HostValue *host_arithmetic(Machine *machine, const char *operation, const HostValue *a, const HostValue *b,
                                 const CType *type) {
    const HostValue *simpler = simplified(machine, operation, a, b, type);
    if (simpler)
        return simpler;

    if (type->form == FORM_POINTER && (a->buffers.count || a->place || a->is_foreign))
        return pointer_plus(machine, a, b, operation);
    if (type->form == FORM_POINTER)
        return pointer_plus(machine, b, a, operation);

    Number result;
    Error ignored;
    const char *shape = type->form == FORM_REAL ? "(%.17e) %s (%.17e)" : "(%.0f) %s (%.0f)";
    bool are_whole = a->estimate == trunc(a->estimate) && b->estimate == trunc(b->estimate);
    const char *text = arena_format(machine->arena, shape, a->estimate, operation, b->estimate);
    bool is_known = (type->form == FORM_REAL || are_whole) && expr_value(text, NULL, &result, &ignored);
    if (is_known && a->is_constant && b->is_constant)
        return value_constant(machine, number_as_double(result));

    bool commutes = equal(operation, "+") || equal(operation, "*"), is_new;
    HostValue *value = commutes && a->id > b->id ? value_derived(machine, operation, b, a, &is_new)
                                                 : value_derived(machine, operation, a, b, &is_new);
    value->has_estimate = is_known && a->has_estimate && b->has_estimate;
    value->estimate = is_known ? number_as_double(result) : 1;

    if (type->form != FORM_REAL && strchr("+-*%^=!", operation[0])) {
        value->operation = operation[0];
        value->left = a;
        value->right = b;
    }
    return value;
}

HostPlace *host_place(Machine *machine, const Node *node) {
    HostPlace *place = NULL;
    switch (node->kind) {
    case NODE_VARIABLE:
        if (node->variable->is_managed)
            add_barrier(machine, node, "host-access", "the host touches a managed variable here");
        place = variable_place(machine, node->variable);
        if (!place && node->variable->type->is_reference && machine->trace->shares_memory)
            touch_shared_memory(machine, node);
        return place;

    case NODE_MEMBER:
        place = host_place(machine, child(node, 0));
        if (child(node, 0)->type->is_union)
            place_leak(machine, place);
        return place_part(machine, place, node->text);
    case NODE_INDEX: {
        const HostValue *base = host_value(machine, child(node, 0)), *subscript = host_value(machine, child(node, 1));
        return dereference(machine, node,
                           host_arithmetic(machine, "+", base, subscript, &(CType){.form = FORM_POINTER}));
    }

    case NODE_CALL:
        if (node->function && node->function->result->is_reference) {
            const HostValue *value = run_host_call(machine, node, NULL, &place);
            if (place || node->function->body || machine->has_lent_shared_memory)
                return place;
            place = place_new(machine, value);
            place->is_leaked = true;
            return place;
        }
        break;

    case NODE_CHOICE:
        if (node->type->form == FORM_POINTER || node->type->form == FORM_RECORD)
            run_unfollowed(machine, node);
        else
            for (size_t i = 1; i < 3; i++)
                place_leak(machine, host_place(machine, child(node, i)));
        return NULL;
    case NODE_UNARY:
        if (equal(node->text, "*"))
            return dereference(machine, node, host_value(machine, child(node, 0)));
        break;
    default:
        break;
    }

    machine->has_temporary |= node->type->has_destructor;
    place = place_new(machine, value_unknown(machine, false));
    initialize_place(machine, place, node->type, node);
    return place;
}

static const HostValue *value_in_branch(Machine *machine, const Node *node) {
    Branch branch = open_branch(machine);
    const HostValue *value = host_value(machine, node);
    close_branch(machine, branch);
    return value;
}

static const HostValue *convert(Machine *machine, const Node *node) {
    const Node *operand = child(node, 0);
    const HostValue *value = host_value(machine, operand);
    TypeForm from = operand->type->form, to = node->type->form;

    if ((from == FORM_POINTER || from == FORM_ARRAY) && to == FORM_INTEGER)
        value_escape(machine, value);
    if (to == FORM_POINTER && from == FORM_INTEGER && !value->is_constant)
        return value_unknown(machine, true);
    bool is_allocation = operand->kind == NODE_CALL && operand->function && !operand->function->is_user &&
                         ends_with(operand->function->name, "alloc");
    if (is_allocation && to == FORM_POINTER && node->type->target->form == FORM_RECORD && !machine->depth)
        return value_address(machine, place_new(machine, value_unknown(machine, false)));

    bool truncates = from == FORM_REAL && to == FORM_INTEGER, is_new;
    if (!truncates && to != FORM_BOOL)
        return value;
    double number = truncates ? trunc(value->estimate) : value->estimate != 0;
    if (value->is_constant)
        return value_constant(machine, number);

    HostValue *result = value_derived(machine, truncates ? "int" : "bool", value, NULL, &is_new);
    result->has_estimate = value->has_estimate;
    result->estimate = number;
    return result;
}

static const HostValue *unary(Machine *machine, const Node *node) {
    const Node *operand = child(node, 0);
    if (equal(node->text, "&")) {
        if (operand->kind == NODE_INDEX)
            return host_arithmetic(machine, "+", host_value(machine, child(operand, 0)),
                                   host_value(machine, child(operand, 1)), node->type);
        return value_address(machine, host_place(machine, operand));
    }

    if (!is_increment(node)) {
        const HostValue *value = host_value(machine, operand);
        if (equal(node->text, "~"))
            return host_arithmetic(machine, "^", value_constant(machine, -1), value, node->type);
        const char *operation = equal(node->text, "!") ? "==" : node->text;
        return host_arithmetic(machine, operation, value_constant(machine, 0), value, node->type);
    }

    HostPlace *place = host_place(machine, operand);
    const HostValue *before = place_read(machine, place, operand->type);
    const HostValue *after = host_arithmetic(machine, ends_with(node->text, "+") ? "+" : "-", before,
                                             value_constant(machine, 1), node->type);
    place_write(machine, place, after);
    return node->text[0] == 'x' ? before : after;
}

/* For a test of whether some t is odd or even, gives t % 2, and swaps the two outcomes if it tests for even. */
static const HostValue *as_parity(Machine *machine, const HostValue *test, const HostValue **when_true,
                                  const HostValue **when_false) {
    bool is_comparison = (test->operation == '=' || test->operation == '!') && test->right->is_constant;
    const HostValue *parity = is_comparison ? test->left : test, *two = value_constant(machine, 2), *base;
    if (parity->operation != '%' || parity->right != two)
        return test;

    bool is_even = is_comparison && (test->operation == '=') == (test->right->estimate == 0);
    if (is_even != (added_constant(parity->left, &base) != 0)) {
        const HostValue *first = *when_true;
        *when_true = *when_false;
        *when_false = first;
    }

    return host_arithmetic(machine, "%", base, two, &int_type);
}

static const HostValue *choose(Machine *machine, const Node *node) {
    const Node *condition = child(node, 0);
    if (condition->kind == NODE_CAST && condition->is_implicit)
        condition = child(condition, 0);
    const HostValue *test = host_value(machine, condition);
    const HostValue *a = value_in_branch(machine, child(node, 1)), *b = value_in_branch(machine, child(node, 2));
    const HostValue *merged = value_merge(machine, a, b);
    if (merged->record || merged->place || a == b)
        return merged;

    const HostValue *likely = test->estimate != 0 ? a : b;
    test = as_parity(machine, test, &a, &b);

    bool is_new;
    HostValue *value = value_derived(machine, "?", test, value_derived(machine, ":", a, b, &is_new), &is_new);
    if (!likely->has_estimate && merged->has_estimate)
        likely = merged;
    *value = (HostValue){.id = value->id,
                         .depth = value->depth,
                         .estimate = likely->estimate,
                         .has_estimate = likely->has_estimate,
                         .buffers = merged->buffers,
                         .is_foreign = merged->is_foreign,
                         .is_offset = merged->is_offset};
    return value;
}

static const HostValue *allocate_object(Machine *machine, const Node *node) {
    note_possible_throw(machine, node, false); /* std::bad_alloc */

    const Node *initializer = node->children.count ? child(node, node->children.count - 1) : NULL;
    bool is_one_object = node->children.count == 1 && initializer->kind == NODE_CONSTRUCT;
    if (!is_one_object) {
        LIST_EACH (part, node->children)
            value_escape(machine, host_value(machine, *part));
        return value_unknown(machine, false);
    }

    HostPlace *place = place_new(machine, value_unknown(machine, false));
    initialize_place(machine, place, initializer->type, initializer);
    return value_address(machine, place);
}

const HostValue *host_value(Machine *machine, const Node *node) {
    if (++machine->steps > STEP_LIMIT) {
        machine->trace->incomplete = "the host code has too many paths to follow";
        return value_constant(machine, 0);
    }

    switch (node->kind) {
    case NODE_INTEGER:
        return value_constant(machine, (double)node->integer);
    case NODE_LITERAL:
    case NODE_DEFAULT:
        return value_constant(machine, node->real);
    case NODE_THIS:
        return value_address(machine, machine->frame->self);
    case NODE_FUNCTION:
    case NODE_BUILTIN: /* in a device function that missing code could call */
    case NODE_FORMULA:
        return value_unknown(machine, false);

    case NODE_CAST:
        return convert(machine, node);
    case NODE_CHOICE:
        return choose(machine, node);
    case NODE_NEW:
        return allocate_object(machine, node);
    case NODE_LAUNCH:
        host_launch(machine, node);
        return value_constant(machine, 0);

    case NODE_BINARY: {
        const HostValue *a = host_value(machine, child(node, 0));
        bool is_lazy = equal(node->text, "&&") || equal(node->text, "||");
        const HostValue *b = is_lazy ? value_in_branch(machine, child(node, 1)) : host_value(machine, child(node, 1));
        return equal(node->text, ",") ? b : host_arithmetic(machine, node->text, a, b, node->type);
    }
    case NODE_ASSIGN: {
        const HostValue *value = host_value(machine, child(node, 1));
        HostPlace *place = host_place(machine, child(node, 0));
        if (!equal(node->text, "="))
            value = host_arithmetic(machine, arena_copy(machine->arena, node->text, strlen(node->text) - 1),
                                    place_read(machine, place, node->type), value, node->type);
        place_write(machine, place, value);
        return value;
    }

    case NODE_LIST:
        if (node->type->form != FORM_RECORD && node->type->form != FORM_ARRAY)
            return node->children.count ? host_value(machine, child(node, 0)) : value_constant(machine, 0);
        break;
    case NODE_CALL:
        if (node->function && node->function->result->is_reference)
            break;
        machine->has_temporary |= node->type->has_destructor;
        return run_host_call(machine, node, NULL, NULL);
    case NODE_UNARY:
        if (!equal(node->text, "*"))
            return unary(machine, node);
        break;

    case NODE_VARIABLE:
    case NODE_MEMBER:
    case NODE_INDEX:
    case NODE_CONSTRUCT:
        break;

    case NODE_OTHER:
        if (equal(node->text, "delete") && element_type(child(node, 0)->type)->has_destructor)
            machine->has_temporary = true;
        run_unfollowed(machine, node);
        return value_unknown(machine, true);
    default:
        host_statement(machine, node);
        return value_unknown(machine, true);
    }

    HostPlace *place = host_place(machine, node);
    if (node->type->form == FORM_ARRAY)
        return value_address(machine, place_element(machine, place, value_constant(machine, 0)));
    return place_read(machine, place, node->type);
}
