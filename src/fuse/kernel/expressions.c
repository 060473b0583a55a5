/* Evaluates a kernel's expressions, and records each use of an array. */
#include <string.h>

#include "fuse/kernel/evaluate.h"

enum { STEP_LIMIT = 500000, MOST_ACCESSES = 1000 };

/* Issue slots for a division: of floats, of doubles, and of integers by a number that is not a constant. */
enum { FLOAT_DIVISION = 10, DOUBLE_DIVISION = 36, INTEGER_DIVISION = 24 };

NodeFinding *finding_of(Evaluator *evaluator, Node *node) {
    if (!node->found)
        node->found = NEW(evaluator->arena, NodeFinding);
    return node->found;
}

static void refuse(Refusal *refusal, const Evaluator *evaluator, const Node *node, const char *code,
                   const char *reason) {
    Span span = node->span.file ? node->span : evaluator->binding->launch->event->kernel->span;
    if (!refusal->code && !evaluator->is_inside)
        *refusal = (Refusal){code, VERDICT_NOT_UNDERSTOOD, span, reason};
}

void give_up(Evaluator *evaluator, const Node *node, const char *code, const char *what) {
    refuse(&evaluator->summary->unknown_effect, evaluator, node, code,
           arena_format(evaluator->arena, "%s is not analysed", what));
}

void bind_to_block(Evaluator *evaluator, const Node *node, const char *what) {
    evaluator->special_uses++;
    refuse(&evaluator->summary->block_bound, evaluator, node, "block-bound",
           arena_format(evaluator->arena, "%s ties it to its own blocks", what));
}

void count_work(Evaluator *evaluator, double slots, bool is_real) {
    if (evaluator->is_exploring)
        return;
    Summary *summary = evaluator->summary;
    if (evaluator->is_inside) {
        summary->inside_operations += slots * evaluator->repeats;
        return;
    }
    summary->operations += slots * evaluator->repeats;
    if (is_real)
        summary->flops += evaluator->repeats;
}

static void note_element_type(Target target, const CType *type) {
    if (target.kind != TARGET_ARRAY || target.is_part || equal(type->canonical, target.array->element->canonical))
        return;
    target.array->is_irregular = true;
    target.array->other_element = type;
}

ArrayAccess *add_access(Evaluator *evaluator, Node *node, Target target, bool is_store) {
    evaluator->special_uses++;
    const Path *path = &evaluator->path;
    if (evaluator->is_exploring)
        return NULL;

    NodeFinding *finding = finding_of(evaluator, node);
    ArrayAccess **slot = is_store ? &finding->store : &finding->load;
    if (evaluator->sample) {
        SampledUse use = {*slot};
        use.has_index =
            poly_sample(target.index, evaluator->binding->region->point, evaluator->sample->point, &use.index);
        if (*slot)
            LIST_PUSH(evaluator->arena, evaluator->sample->uses, use);
        return NULL;
    }

    if (evaluator->is_inside) {
        if (*slot) {
            (*slot)->inside_index = target.index;
            (*slot)->happens_inside = true;
            (*slot)->always_happens_inside = path->is_certain;
        }
        return NULL;
    }

    if (node->type->is_volatile)
        give_up(evaluator, node, "volatile", "volatile data");
    if (node->kind != NODE_CALL)
        note_element_type(target, node->type);

    ArrayAccess *access = *slot = NEW(evaluator->arena, ArrayAccess);
    *access = (ArrayAccess){.array = target.array,
                            .node = node,
                            .is_store = is_store,
                            .is_partial = target.is_part,
                            .is_in_callee = evaluator->frame->caller,
                            .is_in_loop = evaluator->loop_depth,
                            .order = evaluator->order++,
                            .loops = evaluator->loops,
                            .repeats = evaluator->repeats,
                            .index = target.index,
                            .box = path->box,
                            .is_exact = path->is_exact,
                            .depth = MAX(path->depth, target.depth),
                            .index_depth = target.depth};
    LIST_PUSH(evaluator->arena, evaluator->summary->accesses, access);
    return access;
}

Symbolic load_target(Evaluator *evaluator, Node *node, Target target) {
    switch (target.kind) {
    case TARGET_ARRAY:
        add_access(evaluator, node, target, false);
        break;

    case TARGET_LOCAL: {
        const Local *local = &evaluator->path.locals[target.local];
        for (int i = 0; i < MOST_LOOPS && local->carried && !evaluator->is_exploring; i++)
            evaluator->summary->loops[i].is_dependent |= local->carried >> i & 1;
        return target.is_part ? field_at(evaluator, local->value, target.path, node->type) : local->value;
    }
    case TARGET_READ_ONLY:
        if (target.temporary)
            return target.is_part ? field_at(evaluator, *target.temporary, target.path, node->type) : *target.temporary;
        break;
    case TARGET_ARGUMENT:
    case TARGET_UNKNOWN:
        give_up(evaluator, node, "pointer", "a read through a pointer that is no kernel argument");
    }
    return unknown_value();
}

/* Marks the node that is stored to, and those of the calls under way that the local outlives. */
static void note_change(Evaluator *evaluator, Node *node, size_t local) {
    if (evaluator->is_exploring || evaluator->is_inside)
        return;

    LIST_PUSH(evaluator->arena, finding_of(evaluator, node)->changed_locals, local);
    for (const CallFrame *frame = evaluator->frame; frame->call && local + 1 < frame->base; frame = frame->caller)
        LIST_PUSH(evaluator->arena, finding_of(evaluator, frame->call)->changed_locals, local);
}

void store_target(Evaluator *evaluator, Node *node, Target target, Symbolic value) {
    bool keeps_pointer = value.target.kind == TARGET_LOCAL;
    if (target.kind == TARGET_LOCAL) {
        Local *local = &evaluator->path.locals[target.local];
        *local = target.is_part ? (Local){with_field(evaluator, local->value, target.path, value), local->carried, true}
                                : (Local){value, 0, true};
        note_change(evaluator, node, target.local);
        keeps_pointer &= target.is_part;
    } else if (target.kind == TARGET_ARRAY) {
        add_access(evaluator, node, target, true);
    } else {
        give_up(evaluator, node, "pointer", "a write through a pointer that is no kernel argument");
    }

    if (keeps_pointer || (target.kind == TARGET_ARRAY && holds_pointers(node->type)))
        give_up(evaluator, node, "pointer", "a pointer that is kept in memory");
}

/* Converts a number of bytes, such as row * pitch, to elements. A pitch that is not seen to be a whole number of
 * elements is required to be one at run time. */
static const Poly *in_elements(Evaluator *evaluator, const Poly *bytes, int64_t element_bytes, bool may_have_pitch) {
    Algebra *algebra = evaluator->algebra;
    const Poly *size = poly_number(algebra, element_bytes), *rest, *whole = poly_divide(algebra, bytes, size, &rest);
    if (!whole || !rest->count)
        return whole;

    if (!may_have_pitch)
        return NULL;

    const Poly *pitch = poly_first_symbol(algebra, rest), *rows = poly_divide(algebra, bytes, pitch, &rest);
    const Poly *columns = poly_divide(algebra, rest, size, &rest);
    const Poly *row_length = poly_combine(algebra, ATOM_QUOTIENT, pitch, size);
    const Poly *excess = poly_subtract(algebra, poly_multiply(algebra, row_length, size), pitch);

    if (!poly_equals(rest, 0) || !require_fact(algebra, &evaluator->summary->facts, pitch) ||
        !require_fact(algebra, &evaluator->summary->facts, excess))
        return NULL;
    return poly_add(algebra, poly_multiply(algebra, rows, row_length), columns);
}

static Target moved(Evaluator *evaluator, Target target, Symbolic count, const CType *pointer, int sign) {
    Algebra *algebra = evaluator->algebra;
    target.depth = MAX(target.depth, count.depth);
    if (target.kind != TARGET_ARRAY) {
        target.is_part = true;
        target.path = NULL;
    } else if (!target.is_part) {
        int64_t step = pointer->target->size_bytes, size = target.array->element->size_bytes;
        const Poly *bytes = poly_multiply(algebra, count.number, poly_number(algebra, sign * step));
        const Poly *elements = size > 0 && step > 0 ? in_elements(evaluator, bytes, size, step == 1) : NULL;
        target.index = poly_add(algebra, target.index, elements);
    } else if (!equal(pointer->target->canonical, target.array->element->canonical) && pointer->form != FORM_ARRAY) {
        target.index = NULL; /* a pointer to a field may run on into other elements */
    }
    return target;
}

static Target locate_variable(Evaluator *evaluator, Node *node) {
    const CVariable *variable = node->variable;
    if (variable->space == SPACE_SHARED)
        bind_to_block(evaluator, node, "shared memory");

    if (!variable->is_global) {
        size_t local = evaluator->frame->base + variable->number;
        if (variable->type->is_reference)
            return evaluator->path.locals[local].value.target;
        return (Target){TARGET_LOCAL, .local = local, .is_part = variable->space == SPACE_SHARED};
    }

    if (variable->space == SPACE_SHARED)
        return (Target){TARGET_LOCAL, .local = 0, .is_part = true};

    if (starts_with(variable->name, "static "))
        give_up(evaluator, node, "static-local", "a static local variable");
    if (!variable->is_user && (ends_with(variable->name, "Idx") || ends_with(variable->name, "Dim")))
        give_up(evaluator, node, "construct", "a built-in variable that is used whole");

    if (variable->space != SPACE_DEVICE || element_type(variable->type)->is_const || variable->type->is_const)
        return (Target){TARGET_READ_ONLY};
    return (Target){TARGET_ARRAY, global_array(evaluator->arena, evaluator->binding->region, variable),
                    poly_number(evaluator->algebra, 0)};
}

static Target locate_member(Evaluator *evaluator, Node *node) {
    const CType *object = child(node, 0)->type;
    Target target = locate(evaluator, child(node, 0));
    note_element_type(target, object);

    bool is_named = (!target.is_part || target.path) && !object->is_union && !object->has_base;
    const char *outer_path = target.path ? target.path : "";
    target.path = is_named ? arena_format(evaluator->arena, "%s.%s", outer_path, node->text) : NULL;
    target.is_part = true;
    return target;
}

static Target locate_temporary(Evaluator *evaluator, Node *node) {
    bool may_be_variable =
        node->kind == NODE_CHOICE || node->kind == NODE_ASSIGN || is_increment(node) || node_is(node, NODE_BINARY, ",");
    if (may_be_variable && !node->type->is_const && node->type->form == FORM_RECORD)
        give_up(evaluator, node, "construct", "a structure that is chosen or assigned within an expression");

    Symbolic value = evaluate_node(evaluator, node);
    return (Target){TARGET_READ_ONLY,
                    .temporary = may_be_variable ? NULL : arena_copy(evaluator->arena, &value, sizeof value)};
}

Target locate(Evaluator *evaluator, Node *node) {
    if (node->kind == NODE_VARIABLE)
        return locate_variable(evaluator, node);
    if (node_is(node, NODE_UNARY, "*"))
        return evaluate_node(evaluator, child(node, 0)).target;
    if (node->kind == NODE_INDEX) {
        Symbolic base = evaluate_node(evaluator, child(node, 0)), subscript = evaluate_node(evaluator, child(node, 1));
        const CType *type = child(node, 0)->type;
        return type->target ? moved(evaluator, base.target, subscript, type, 1) : (Target){0};
    }
    if (node->kind == NODE_MEMBER)
        return locate_member(evaluator, node);
    if (node->kind == NODE_CALL && node->function && node->function->body && node->function->result->is_reference)
        return evaluate_call(evaluator, node).target;
    return locate_temporary(evaluator, node);
}

static Symbolic builtin(Evaluator *evaluator, const Node *node) {
    Algebra *algebra = evaluator->algebra;
    const RegionLaunch *launch = evaluator->binding->launch;
    int axis = (int)node->integer;
    const Poly *thread = evaluator->binding->threads[axis], *size = launch->block[axis],
               *zero = poly_number(algebra, 0);
    const Poly *block = evaluator->blocks[axis];
    if (poly_equals(size, 1))
        block = thread;
    else if (poly_equals(launch->grid[axis], 1))
        block = zero;
    evaluator->special_uses++;

    if (ends_with(node->text, "Dim")) {
        const Poly *extent = equal(node->text, "gridDim") ? launch->grid[axis] : size;
        return (Symbolic){.number = extent, .depth = extent->depth};
    }

    const Poly *number;
    if (equal(node->text, "thread"))
        number = thread;
    else if (equal(node->text, "blockIdx"))
        number = block;
    else
        number = poly_subtract(algebra, thread, poly_multiply(algebra, block, size));
    evaluator->summary->uses_unknown_thread |= !number || (!thread && poly_has_kind(number, ATOM_BLOCK));
    return (Symbolic){.number = number, .depth = size->depth};
}

static double real_slots(const CType *type, bool divides) {
    if (type->size_bytes > 4)
        return divides ? DOUBLE_DIVISION : 1.5;
    return divides ? FLOAT_DIVISION : 0.75;
}

static double integer_slots(const Poly *right, bool divides) {
    int64_t divisor;
    if (!divides)
        return 1.5;
    return poly_is_number(right, &divisor) ? 5 : INTEGER_DIVISION;
}

static Symbolic arithmetic(Evaluator *evaluator, const char *operation, Node *node, Symbolic a, Symbolic b) {
    const CType *left = child(node, 0)->type, *type = node->type;
    if (type->form == FORM_POINTER) {
        bool is_left = left->form == FORM_POINTER || left->form == FORM_ARRAY;
        Symbolic pointer = is_left ? a : b;
        Symbolic count = is_left ? b : a;
        return (Symbolic){.target = moved(evaluator, pointer.target, count, type, *operation == '-' ? -1 : 1)};
    }

    Symbolic result = integer_arithmetic(evaluator, operation, a, b, type);
    if (node->kind == NODE_ASSIGN && (child(node, 1)->type->is_unsigned != type->is_unsigned) &&
        !strchr("+-*", *operation))
        result.number = NULL; /* done in the other operand's type */

    bool divides = *operation == '/' || *operation == '%';
    if (type->form == FORM_REAL) {
        count_work(evaluator, real_slots(type, divides), true);
        if (MAX(a.depth, b.depth) != ALWAYS_CHANGING && evaluator->is_inside && !evaluator->is_exploring)
            evaluator->summary->steady_operations += real_slots(type, divides) * evaluator->repeats;
    } else if (!poly_axes(evaluator->algebra, result.number, &(Polys){0})) {
        /* Affine arithmetic is shared between neighbours and folded into addresses, and is not counted. */
        count_work(evaluator, integer_slots(b.number, divides), false);
    }
    return result;
}

static const Bound *both(Algebra *algebra, const Bound *a, const Bound *b) {
    for (; b; b = b->next)
        a = bound_add(algebra, a, b->axis, b->kind, b->limit);
    return a;
}

static Symbolic combine_tests(Evaluator *evaluator, bool is_and, Symbolic left, Symbolic right) {
    Truth decisive = is_and ? NEVER : ALWAYS;
    Condition a = condition_of(evaluator, left), b = condition_of(evaluator, right), result = {0};
    int depth = MAX(left.depth, right.depth);

    if ((a.truth && a.truth != decisive) || b.truth == decisive)
        return from_condition(evaluator, b, depth);
    if (b.truth || a.truth)
        return from_condition(evaluator, a, depth);

    result.when[is_and] = both(evaluator->algebra, a.when[is_and], b.when[is_and]);
    result.is_exact[is_and] = a.is_exact[is_and] && b.is_exact[is_and];
    return from_condition(evaluator, result, depth);
}

static Symbolic logical(Evaluator *evaluator, Node *node) {
    bool is_and = equal(node->text, "&&");
    Symbolic left = evaluate_node(evaluator, child(node, 0));
    if (condition_of(evaluator, left).truth == (is_and ? NEVER : ALWAYS) && !evaluator->is_exploring)
        return left;

    Symbolic right = is_and ? evaluate_branches(evaluator, left, child(node, 1), NULL)
                            : evaluate_branches(evaluator, left, NULL, child(node, 1));
    return combine_tests(evaluator, is_and, left, right);
}

static bool is_constant(const Node *node) {
    return without_casts(node)->kind == NODE_LITERAL || without_casts(node)->kind == NODE_INTEGER;
}

static Symbolic binary(Evaluator *evaluator, Node *node) {
    const char *operation = node->text;
    if (equal(operation, "&&") || equal(operation, "||"))
        return logical(evaluator, node);
    Symbolic a = evaluate_node(evaluator, child(node, 0)), b = evaluate_node(evaluator, child(node, 1));

    if (equal(operation, ","))
        return b;

    if ((child(node, 0)->type->target || child(node, 1)->type->target) && node->type->form != FORM_POINTER) {
        /* A second buffer has another address, so only a comparison with a constant such as NULL keeps its outcome. */
        if (!is_constant(child(node, 0)) && !is_constant(child(node, 1)))
            give_up(evaluator, node, "pointer", "a comparison of pointers");
        return unknown_value();
    }

    if (a.condition && b.condition && (equal(operation, "&") || equal(operation, "|")))
        return combine_tests(evaluator, *operation == '&', a, b);
    if (node->type->form != FORM_BOOL)
        return arithmetic(evaluator, operation, node, a, b);

    Symbolic result = compare_integers(evaluator, operation, a, b, child(node, 0)->type);
    count_work(evaluator, result.condition->truth ? 0 : 2, false);
    return result;
}

static Symbolic unary(Evaluator *evaluator, Node *node) {
    Node *operand = child(node, 0);
    if (equal(node->text, "&"))
        return (Symbolic){.target = locate(evaluator, operand)};

    if (is_increment(node)) {
        Target target = locate(evaluator, operand);
        Symbolic before = load_target(evaluator, operand, target), one = {.number = poly_number(evaluator->algebra, 1)};
        Symbolic after = arithmetic(evaluator, ends_with(node->text, "+") ? "+" : "-", node, before, one);
        target.is_part |= target.kind == TARGET_ARRAY; /* which keeps the element in memory */
        store_target(evaluator, operand, target, after);
        return node->text[0] == 'x' ? before : after;
    }

    Symbolic value = evaluate_node(evaluator, operand), zero = {.number = poly_number(evaluator->algebra, 0)};
    if (!equal(node->text, "!"))
        return integer_arithmetic(evaluator, node->text, zero, value, node->type);
    return from_condition(evaluator, negated(condition_of(evaluator, value)), value.depth);
}

static bool may_be_negative(const Node *node, const void *unused) {
    (void)unused;
    return node->kind != NODE_BUILTIN && !node_is(node, NODE_BINARY, "*") && !node_is(node, NODE_BINARY, "+");
}

static Symbolic cast(Evaluator *evaluator, Node *node) {
    const CType *from = child(node, 0)->type, *to = node->type;
    Symbolic value = evaluate_node(evaluator, child(node, 0));

    if (to->form == FORM_BOOL)
        return from_condition(evaluator, condition_of(evaluator, value),
                              from->form == FORM_POINTER ? ALWAYS_CHANGING : value.depth);

    if (to->form != FORM_POINTER && value.target.kind && from->form != FORM_RECORD && to->form != FORM_VOID)
        give_up(evaluator, node, "pointer", "a pointer that becomes a number");
    if (to->form != FORM_POINTER)
        return convert_integer(evaluator, value, node_contains(child(node, 0), may_be_negative, NULL) ? from : to, to);

    if (from->target && !equal(element_type(from)->canonical, element_type(to)->canonical) &&
        value.target.kind != TARGET_ARRAY) {
        value.target.is_part = true;
        value.target.path = NULL;
    }
    return value;
}

static Symbolic assign(Evaluator *evaluator, Node *node) {
    Symbolic value = evaluate_node(evaluator, child(node, 1));
    Node *destination = child(node, 0);
    Target target = locate(evaluator, destination);

    if (!equal(node->text, "="))
        value = arithmetic(evaluator, arena_copy(evaluator->arena, node->text, strlen(node->text) - 1), node,
                           load_target(evaluator, destination, target), value);
    store_target(evaluator, destination, target, value);
    return value;
}

static Symbolic evaluate_by_kind(Evaluator *evaluator, Node *node) {
    switch (node->kind) {
    case NODE_INTEGER:
        if (node->type->is_unsigned && (node->integer < 0 || node->integer > INT32_MAX))
            return (Symbolic){0};
        return (Symbolic){.number = poly_number(evaluator->algebra, node->integer)};
    case NODE_LITERAL:
    case NODE_DEFAULT:
        return (Symbolic){0};
    case NODE_FORMULA:
        evaluator->special_uses++;
        return (Symbolic){.number = node->formula, .depth = node->formula->depth};
    case NODE_BUILTIN:
        return builtin(evaluator, node);
    case NODE_THIS:
        return (Symbolic){.target = evaluator->frame->self};
    case NODE_BINARY:
        return binary(evaluator, node);
    case NODE_ASSIGN:
        return assign(evaluator, node);
    case NODE_CAST:
        return cast(evaluator, node);
    case NODE_CHOICE:
        return evaluate_branches(evaluator, evaluate_node(evaluator, child(node, 0)), child(node, 1), child(node, 2));
    case NODE_LIST:
        return structure_of(evaluator, node);
    case NODE_CALL:
    case NODE_CONSTRUCT:
        if (!node->function || !node->function->body || !node->function->result->is_reference)
            return evaluate_call(evaluator, node);
        break;
    case NODE_UNARY:
        if (!equal(node->text, "*"))
            return unary(evaluator, node);
        break;
    case NODE_VARIABLE:
    case NODE_INDEX:
    case NODE_MEMBER:
        break;
    default:
        give_up(evaluator, node, "construct", node->text ? node->text : "this construct");
        return unknown_value();
    }

    const ScalarInput *constant = constant_input(evaluator->binding->application, evaluator->binding->region, node);
    if (constant)
        return (Symbolic){.number = constant->poly};

    Target target = locate(evaluator, node);
    if (node->type->form != FORM_ARRAY)
        return load_target(evaluator, node, target);
    if (target.kind != TARGET_ARRAY)
        target = moved(evaluator, target, (Symbolic){0}, node->type, 1);
    return (Symbolic){.target = target};
}

bool take_step(Evaluator *evaluator, const Node *node) {
    if (evaluator->summary->accesses.count > MOST_ACCESSES)
        give_up(evaluator, node, "too-large", "a kernel with more than 1000 loads and stores");
    else if (++evaluator->steps > STEP_LIMIT)
        give_up(evaluator, node, "too-large", "a kernel with this many calls or nested loops");
    else
        return true;
    return false;
}

static Symbolic sample_node(Evaluator *evaluator, Node *node) {
    if (!node->found)
        return unknown_value();

    Symbolic value = node->kind == NODE_BUILTIN ? (Symbolic){node->found->value} : evaluate_by_kind(evaluator, node);
    int64_t number;
    if (poly_sample(value.number, evaluator->binding->region->point, evaluator->sample->point, &number))
        value.number = poly_number(evaluator->algebra, number);
    return value;
}

Symbolic evaluate_node(Evaluator *evaluator, Node *node) {
    if (!take_step(evaluator, node))
        return unknown_value();
    if (evaluator->sample)
        return sample_node(evaluator, node);

    if (node->type && node->type->is_nameless)
        give_up(evaluator, node, "construct", "a local or unnamed type");
    if ((node->kind == NODE_CONSTRUCT || node->kind == NODE_LIST) && node->type->has_destructor)
        give_up(evaluator, node, "construct", "an object with a destructor");

    Symbolic value = evaluate_by_kind(evaluator, node);
    if (evaluator->is_exploring)
        return value;

    NodeFinding *finding = finding_of(evaluator, node);
    if (evaluator->is_inside) {
        finding->inside_value = value.number;
        finding->inside_truth = value.condition ? value.condition->truth : UNDECIDED;
    } else {
        finding->value = value.number;
        finding->depth = value.depth;
        evaluator->summary->node_count++;
    }
    return value;
}
