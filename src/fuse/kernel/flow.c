/* Evaluates a kernel's statements. Both sides of a branch run, and their results are joined. A loop's body
 * runs once, with all that it changes unknown. */
#include <math.h>
#include <string.h>

#include "fuse/kernel/evaluate.h"

enum { USUAL_TRIPS = 8, LOCALS_FOR_A_STEP = 8 /* so that the limit on steps also limits memory */ };

Path copy_path(Evaluator *evaluator) {
    evaluator->steps += evaluator->local_count / LOCALS_FOR_A_STEP;
    Path path = evaluator->path;
    path.locals = arena_copy(evaluator->arena, path.locals, evaluator->local_count * sizeof(Local));
    return path;
}

void resume(Evaluator *evaluator, Path path) {
    Local *locals = evaluator->path.locals;
    memcpy(locals, path.locals, evaluator->local_count * sizeof(Local));
    evaluator->path = path;
    evaluator->path.locals = locals;
}

static Symbolic join_values(Evaluator *evaluator, Symbolic a, Symbolic b, int depth);

static const SymbolicField *join_fields(Evaluator *evaluator, const SymbolicField *a, const SymbolicField *b,
                                        int depth) {
    const SymbolicField *joined = NULL;
    for (; a; a = a->next)
        for (const SymbolicField *other = b; other; other = other->next)
            if (equal(a->name, other->name)) {
                SymbolicField field = {a->name, join_values(evaluator, a->value, other->value, depth), joined};
                joined = arena_copy(evaluator->arena, &field, sizeof field);
            }
    return joined;
}

static bool is_same_base(Target x, Target y) {
    if (x.kind != y.kind || x.array != y.array || x.local != y.local)
        return false;
    return x.is_part == y.is_part && equal(x.path, y.path) && x.temporary == y.temporary;
}

static Symbolic join_values(Evaluator *evaluator, Symbolic a, Symbolic b, int depth) {
    Target x = a.target, y = b.target;
    bool has_same_base = is_same_base(x, y);
    bool has_same_form =
        x.index == y.index && a.number == b.number && a.condition == b.condition && a.fields == b.fields;
    bool is_determined = a.number || x.index || !depth;
    if (has_same_base && has_same_form && is_determined)
        return a.depth > b.depth ? a : b;

    const SymbolicField *fields = join_fields(evaluator, a.fields, b.fields, depth);
    if (!has_same_base && (x.kind == TARGET_LOCAL || y.kind == TARGET_LOCAL) && x.kind == y.kind)
        give_up(evaluator, evaluator->frame->function->body, "pointer", "a pointer to one of several locals");

    depth = MAX(depth, MAX(a.depth, b.depth));
    Symbolic joined = {.target = has_same_base ? x : (Target){0}, .depth = depth, .fields = fields};
    joined.condition = a.condition == b.condition ? a.condition : NULL;
    joined.target.index = NULL;
    joined.target.depth = MAX(depth, MAX(x.depth, y.depth));
    return joined;
}

static void join_locals(Evaluator *evaluator, Local *into, const Local *other, int depth) {
    for (size_t i = 0; i < evaluator->local_count; i++) {
        into[i].value = join_values(evaluator, into[i].value, other[i].value, depth);
        into[i].carried |= other[i].carried;
        into[i].was_written |= other[i].was_written;
    }
}

static Symbolic run_part(Evaluator *evaluator, Node *node) {
    if (node && node->kind < NODE_BLOCK)
        return evaluate_node(evaluator, node);
    execute_node(evaluator, node);
    return unknown_value();
}

/* With one side absent, the result is the other's. */
Symbolic evaluate_branches(Evaluator *evaluator, Symbolic test, Node *when_true, Node *when_false) {
    Truth truth = evaluator->is_exploring ? UNDECIDED : condition_of(evaluator, test).truth;
    if (truth) {
        assume(evaluator, test, truth == ALWAYS);
        return run_part(evaluator, truth == ALWAYS ? when_true : when_false);
    }

    size_t jumps = evaluator->jumps;
    Path before = copy_path(evaluator);
    assume(evaluator, test, true);
    Symbolic first = run_part(evaluator, when_true);
    Path taken = copy_path(evaluator);

    resume(evaluator, before);
    assume(evaluator, test, false);
    Symbolic second = run_part(evaluator, when_false);

    Path *path = &evaluator->path;
    if (path->is_dead) {
        resume(evaluator, taken);
    } else if (!taken.is_dead) {
        join_locals(evaluator, path->locals, taken.locals, test.depth);
        bool may_have_left = evaluator->jumps != jumps;
        *path = (Path){path->locals,
                       before.box,
                       before.is_exact && !may_have_left,
                       before.is_certain && !may_have_left,
                       false,
                       may_have_left ? MAX(path->depth, taken.depth) : before.depth};
    }
    if (!when_false)
        return first;
    if (!when_true)
        return second;
    return join_values(evaluator, first, second, test.depth);
}

static const CVariable *assigned_variable(const Node *node) {
    while (node && node->kind == NODE_BLOCK && node->children.count == 1)
        node = child(node, 0);

    if (node && node->kind == NODE_DECLARE)
        return node->variable;
    bool assigns = node && (node->kind == NODE_ASSIGN || is_increment(node)) && child(node, 0)->kind == NODE_VARIABLE;
    return assigns ? child(node, 0)->variable : NULL;
}

/* Makes unknown whatever the parts may change. Returns the locals that they do. */
static bool *forget_changes(Evaluator *evaluator, Node *const *parts, size_t count) {
    bool was_exploring = evaluator->is_exploring, *changed = NEW_ARRAY(evaluator->arena, bool, evaluator->local_count);
    evaluator->is_exploring = true;
    CallFrame frame = *evaluator->frame;
    if (frame.returned.locals)
        frame.returned.locals =
            arena_copy(evaluator->arena, frame.returned.locals, evaluator->local_count * sizeof(Local));

    /* Each round sees writes through the pointers that the one before has moved. */
    for (bool has_lost_more = true; has_lost_more;) {
        has_lost_more = false;
        Path before = copy_path(evaluator);

        for (size_t i = 0; i < evaluator->local_count; i++)
            evaluator->path.locals[i].was_written = false;
        for (size_t i = 0; i < count; i++)
            execute_node(evaluator, parts[i]);

        for (size_t i = 0; i < evaluator->local_count; i++) {
            if (!evaluator->path.locals[i].was_written)
                continue;
            Symbolic *value = &before.locals[i].value, after = evaluator->path.locals[i].value;
            after.number = after.target.index = NULL;
            after.condition = NULL;
            after.fields = NULL;

            Target target = value->target;
            *value = join_values(evaluator, *value, after, ALWAYS_CHANGING);
            has_lost_more |= !changed[i] || value->target.kind != target.kind;
            changed[i] = before.locals[i].was_written = true;
        }
        resume(evaluator, before);
    }

    *evaluator->frame = frame;
    evaluator->is_exploring = was_exploring;
    return changed;
}

static Symbolic peek(Evaluator *evaluator, Node *node) {
    bool was_exploring = evaluator->is_exploring;
    evaluator->is_exploring = true;

    Path before = copy_path(evaluator);
    Symbolic value = evaluate_node(evaluator, node);
    resume(evaluator, before);
    evaluator->is_exploring = was_exploring;
    return value;
}

/* Gives the counter of a loop such as `for (k = first; k < end; k += step)` an axis of its own. */
static void bind_counter(Evaluator *evaluator, Node *node, Local *counter, const Poly *first, KernelLoop *loop) {
    Algebra *algebra = evaluator->algebra;
    const KernelBinding *binding = evaluator->binding;
    Node *step = child(node, LOOP_STEP), *condition = child(node, LOOP_CONDITION);
    const Poly *given = node->mark ? binding->counters[node->mark - 1] : NULL;
    loop->axis = poly_new_atom(algebra, (Atom){ATOM_AXIS, loop->counter->name, .is_int = true});
    if (given)
        loop->axis = given;
    counter->value = (Symbolic){.number = loop->axis, .depth = ALWAYS_CHANGING};

    Symbolic next = peek(evaluator, step);
    const Poly *stride = poly_subtract(algebra, next.number, loop->axis);
    if (step->text[0] == 'x') /* a postfix operator gives the old value */
        stride = poly_number(algebra, step->text[1] == '+' ? 1 : -1);
    int64_t amount;
    bool is_counted = poly_is_number(stride, &amount);
    /* A loop may stride over the grid, or over the block. */
    loop->thread_axis = -1;
    for (int axis = 0; axis < AXES && stride && first && !poly_equals(stride, 1); axis++) {
        const Poly *start = poly_subtract(algebra, first, binding->threads[axis]), *size = binding->launch->block[axis];
        const Poly *width = poly_multiply(algebra, binding->launch->grid[axis], size);
        if (counts_blocks(binding, axis)) {
            start = poly_add(algebra, start, poly_multiply(algebra, binding->blocks[axis], size));
            width = size;
        }
        if (stride == width && poly_is_uniform(start)) {
            loop->thread_axis = axis;
            first = start;
        }
    }

    bool rises = loop->thread_axis >= 0 || (is_counted && amount > 0);
    if (poly_is_uniform(first) && (rises || is_counted) && !given)
        evaluator->path.box = bound_add(algebra, evaluator->path.box, loop->axis, rises ? AT_LEAST : BELOW,
                                        poly_plus(algebra, first, !rises));

    bool is_upper_bound = node_is(condition, NODE_BINARY, "<") || node_is(condition, NODE_BINARY, "<=");
    if (!is_upper_bound || peek(evaluator, child(condition, 0)).number != loop->axis)
        return;
    if (!poly_is_uniform(first) || (loop->thread_axis < 0 && !poly_equals(stride, 1)))
        return;

    const Poly *end = poly_plus(algebra, peek(evaluator, child(condition, 1)).number, equal(condition->text, "<="));
    if (!poly_is_uniform(end))
        return;
    Polys *facts = &evaluator->summary->facts;
    if (child(condition, 0)->type->is_unsigned &&
        !(require_fact(algebra, facts, first) && require_fact(algebra, facts, end)))
        return;

    loop->first = first;
    loop->end = end;
}

static double trip_estimate(const Evaluator *evaluator, const KernelLoop *loop) {
    const Poly *first = loop->axis ? bound_find(evaluator->path.box, loop->axis, AT_LEAST) : NULL;
    const Poly *end = loop->axis ? bound_find(evaluator->path.box, loop->axis, BELOW) : NULL;

    if (loop->thread_axis >= 0 && loop->end) {
        const RegionLaunch *launch = evaluator->binding->launch;
        double blocks =
            counts_blocks(evaluator->binding, loop->thread_axis) ? 1 : launch->grid[loop->thread_axis]->estimate;
        return fmax(1, loop->end->estimate / (blocks * launch->block[loop->thread_axis]->estimate));
    }

    return first && end ? fmax(1, end->estimate - first->estimate) : USUAL_TRIPS;
}

/* Nothing is known of which points take the path, or how often. */
static void make_uncertain(Path *path) {
    path->is_exact = path->is_certain = false;
    path->depth = ALWAYS_CHANGING;
}

static bool can_be_counter(const CVariable *variable) {
    if (!variable || variable->is_global || variable->type->is_reference)
        return false;
    return variable->type->form == FORM_INTEGER && variable->type->size_bytes >= 4;
}

static void execute_loop(Evaluator *evaluator, Node *node) {
    bool is_for = node->kind == NODE_LOOP;
    Node *parts[] = {child(node, 0), child(node, 1)}; /* of a do loop: its body and its condition */
    Node *condition = NULL, *step = NULL;
    KernelLoop loop = {node, .thread_axis = -1};
    if (is_for) {
        condition = parts[0] = child(node, LOOP_CONDITION);
        parts[1] = child(node, LOOP_BODY);
        step = child(node, LOOP_STEP);
        loop.counter = assigned_variable(child(node, LOOP_START));
        execute_node(evaluator, child(node, LOOP_START));
    }

    bool has_counter = can_be_counter(loop.counter) && loop.counter == assigned_variable(step);
    size_t counter = has_counter ? evaluator->frame->base + loop.counter->number : 0;
    const Poly *first = evaluator->path.locals[counter].value.number;

    bool *changed = forget_changes(evaluator, parts, 2), *stepped = forget_changes(evaluator, &step, 1);
    has_counter &= !changed[counter];

    uint32_t bit = node->mark && !evaluator->frame->caller ? UINT32_C(1) << (node->mark - 1) : 0,
             outer_loops = evaluator->loops;
    for (size_t i = 0; i < evaluator->local_count; i++)
        if (changed[i] || stepped[i])
            evaluator->path.locals[i].carried |= bit;
    Path head = copy_path(evaluator);
    if (evaluator->is_exploring)
        return;

    if (has_counter) {
        evaluator->path.locals[counter].carried = 0;
        bind_counter(evaluator, node, &evaluator->path.locals[counter], first, &loop);
    }

    if (bit && !evaluator->is_inside)
        evaluator->summary->loops[node->mark - 1] = loop;

    size_t jumps = evaluator->jumps;
    double repeats = evaluator->repeats;
    evaluator->loops |= bit;
    evaluator->loop_depth++;
    make_uncertain(&evaluator->path);

    if (condition)
        assume(evaluator, evaluate_node(evaluator, condition), true);
    else if (!is_for)
        execute_node(evaluator, parts[0]);

    evaluator->repeats *= trip_estimate(evaluator, &loop);
    Path entered = copy_path(evaluator);
    if (!is_for) {
        resume(evaluator, head);
        make_uncertain(&evaluator->path);
    }
    execute_node(evaluator, parts[1]);

    /* The step also follows every continue, so it knows no more than the start of the body does. */
    resume(evaluator, has_counter ? entered : head);
    make_uncertain(&evaluator->path);
    execute_node(evaluator, step);

    evaluator->loops = outer_loops;
    evaluator->loop_depth--;
    evaluator->repeats = repeats;
    resume(evaluator, head);
    if (evaluator->jumps != jumps && node_contains_kind(node, NODE_RETURN))
        make_uncertain(&evaluator->path);
}

/* Any case may be the first to run, so each starts from what holds ahead of them all. */
static void execute_switch(Evaluator *evaluator, Node *node) {
    evaluate_node(evaluator, child(node, 0));
    Node *body = child(node, 1);
    finding_of(evaluator, body);

    forget_changes(evaluator, &body, 1);
    Path head = copy_path(evaluator), anywhere = head;
    make_uncertain(&anywhere);

    if (body->kind != NODE_BLOCK)
        give_up(evaluator, node, "construct", "a switch without braces");

    LIST_EACH (part, body->children) {
        Node *statement = *part;
        for (; statement && statement->kind == NODE_CASE; statement = child(statement, 1))
            resume(evaluator, anywhere);
        execute_node(evaluator, statement);
    }

    resume(evaluator,
           node_contains_kind(node, NODE_RETURN) || node_contains_kind(node, NODE_CONTINUE) ? anywhere : head);
}

void note_return(Evaluator *evaluator, Symbolic value) {
    CallFrame *frame = evaluator->frame;
    if (!frame->returned.locals) {
        frame->returned = copy_path(evaluator);
        frame->result = value;
        return;
    }

    int depth = MAX(frame->returned.depth, evaluator->path.depth);
    join_locals(evaluator, frame->returned.locals, evaluator->path.locals, depth);
    frame->result = join_values(evaluator, frame->result, value, depth);
}

Symbolic bound_value(Evaluator *evaluator, const CType *type, Node *node) {
    if (!type->is_reference)
        return evaluate_node(evaluator, node);
    Target target = locate(evaluator, node);
    if (target.kind == TARGET_READ_ONLY && !type->is_const && node->kind == NODE_CHOICE)
        give_up(evaluator, node, "construct", "a reference to one of two objects");
    return (Symbolic){.target = target};
}

static void execute_declaration(Evaluator *evaluator, Node *node) {
    const CVariable *variable = node->variable;
    Node *initializer = child(node, 0);
    Summary *summary = evaluator->summary;
    if (variable->is_global || variable->type->is_nameless) {
        give_up(evaluator, node, "construct", "a static local variable, or one of a local type,");
        return;
    }
    if (variable->type->has_destructor && !variable->type->is_reference)
        give_up(evaluator, node, "construct", "an object with a destructor");

    if (!evaluator->is_exploring && !evaluator->is_inside) {
        summary->variable_count++;
        if (variable->space == SPACE_SHARED)
            summary->shared_bytes += MAX(variable->type->size_bytes, 0);
    }

    size_t accesses = summary->accesses.count;
    Symbolic value = initializer ? bound_value(evaluator, variable->type, initializer) : unknown_value();
    evaluator->path.locals[evaluator->frame->base + variable->number] = (Local){value};

    /* The elements that such a reference may stand for count as loaded here, but may change before it is used. */
    bool is_unresolved =
        variable->type->is_reference && value.target.kind == TARGET_READ_ONLY && !value.target.temporary;
    bool has_loaded = summary->accesses.count > accesses;
    if (is_unresolved && has_loaded && (initializer->kind == NODE_CHOICE || initializer->kind == NODE_CALL))
        give_up(evaluator, node, "construct", "a reference to one of two objects");
}

void execute_node(Evaluator *evaluator, Node *node) {
    if (!node || evaluator->path.is_dead || !take_step(evaluator, node))
        return;
    if (evaluator->sample && !node->found)
        return;

    if (!evaluator->is_exploring)
        finding_of(evaluator, node); /* a statement without one is never reached */

    switch (node->kind) {
    case NODE_BLOCK:
        LIST_EACH (part, node->children)
            execute_node(evaluator, *part);
        break;
    case NODE_DECLARE:
        execute_declaration(evaluator, node);
        break;
    case NODE_IF:
        evaluate_branches(evaluator, evaluate_node(evaluator, child(node, 0)), child(node, 1), child(node, 2));
        break;
    case NODE_DO:
        if (runs_once(node))
            execute_node(evaluator, child(node, 0));
        else
            execute_loop(evaluator, node);
        break;
    case NODE_LOOP:
        execute_loop(evaluator, node);
        break;
    case NODE_SWITCH:
        execute_switch(evaluator, node);
        break;
    case NODE_CASE:
        if (!evaluator->is_exploring)
            give_up(evaluator, node, "construct", "a case label inside another statement");
        execute_node(evaluator, child(node, 1));
        break;
    case NODE_RETURN:
        note_return(evaluator, child(node, 0)
                                   ? bound_value(evaluator, evaluator->frame->function->result, child(node, 0))
                                   : unknown_value());
        /* fall through */
    case NODE_BREAK:
    case NODE_CONTINUE:
        /* While exploring, nothing is skipped, so that every write is seen. */
        evaluator->path.is_dead = !evaluator->is_exploring;
        evaluator->jumps++;
        break;
    default:
        evaluate_node(evaluator, node);
    }
}

static void run(const KernelBinding *binding, Node *body, Summary *summary, bool is_inside, Sample *sample) {
    Arena scratch = {0}, *arena = binding->application->arena;
    const Function *kernel = binding->launch->event->kernel;
    CallFrame frame = {.function = kernel, .base = FIRST_VARIABLE};
    Evaluator evaluator = {arena,           &binding->region->algebra, binding,     summary,
                           .frame = &frame, .is_inside = is_inside,    .repeats = 1};

    evaluator.sample = sample;
    evaluator.local_count = FIRST_VARIABLE + kernel->variable_count;
    evaluator.path = (Path){NEW_ARRAY(&scratch, Local, MOST_LOCALS + evaluator.local_count), binding->box, true, true};

    for (int axis = 0; axis < AXES; axis++)
        evaluator.blocks[axis] = binding->blocks[axis] ? binding->blocks[axis]
                                                       : poly_new_atom(evaluator.algebra, (Atom){ATOM_BLOCK, "block"});

    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const CVariable *parameter = kernel->parameters.items[i];
        evaluator.path.locals[FIRST_VARIABLE + parameter->number].value =
            argument_value(&evaluator, (Target){TARGET_ARGUMENT, .local = i, .path = ""}, parameter->type);
    }

    execute_node(&evaluator, body);
    arena_free(&scratch);
}

static void forget_findings(Node *node) {
    if (!node)
        return;
    node->found = NULL;
    LIST_EACH (part, node->children)
        forget_findings(*part);
}

void evaluate_everywhere(const KernelBinding *binding, Node *body, Summary *summary) {
    *summary = (Summary){0};
    forget_findings(body);
    run(binding, body, summary, false, NULL);
}

void evaluate_inside(const KernelBinding *binding, Node *body, Summary *summary) {
    run(binding, body, summary, true, NULL);
}

void evaluate_sample(const KernelBinding *binding, Node *body, Sample *sample) {
    run(binding, body, &(Summary){0}, true, sample);
}
