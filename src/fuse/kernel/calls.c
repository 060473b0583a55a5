/* Evaluates a kernel's calls. Each runs a copy of its callee that belongs to that call; a library's function is known
 * by its name. */
#include <string.h>

#include "fuse/kernel/evaluate.h"

static bool has_prefix(const char *name, const char *prefixes) {
    for (const char *at = prefixes; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (!strncmp(name, at, length))
            return true;
        at += length;
    }
    return false;
}

static double library_slots(const char *name, const CType *type) {
    double slots;
    if (has_prefix(name, "sqrt rsqrt __"))
        slots = 8;
    else if (has_prefix(name, "pow tgamma lgamma erf"))
        slots = 70;
    else if (has_prefix(name, "exp log sin cos tan asin acos atan cbrt hypot fmod"))
        slots = 24;
    else
        return 1;
    return type->size_bytes > 4 ? 3.5 * slots : slots;
}

/* Notes what a library function's name says about the kernel as a whole. */
static void classify_library_call(Evaluator *evaluator, const Node *node) {
    const Function *function = node->function;
    const char *name = function->name;

    if (function->is_user && !function->is_defaulted)
        give_up(evaluator, node, "no-source",
                arena_format(evaluator->arena, "'%s', whose source was not given,", name));
    if (has_prefix(name, "printf vprintf malloc free clock __assert __trap __brkpt __threadfence __nanosleep surf mem "
                         "curand cuda __st __ld __lathe __nvvm") ||
        equal(name, "operator new"))
        give_up(evaluator, node, "side-effect", arena_format(evaluator->arena, "'%s'", name));

    if (has_prefix(name, "__sync __shfl __ballot __any __all __activemask __match __reduce __uni __lane") ||
        has_prefix(function->full_name, "cooperative_groups nvcuda::"))
        bind_to_block(evaluator, node, arena_format(evaluator->arena, "'%s'", name));

    /* Its types would be printed as the version that was parsed has them, which need not be the compiler's. */
    if (starts_with(function->full_name, "cub::"))
        give_up(evaluator, node, "call", "a call into CUB");
    if (starts_with(function->full_name, "cooperative_groups::this_grid"))
        give_up(evaluator, node, "side-effect", "a grid-wide group");

    if (starts_with(name, "tex") && !evaluator->summary->texture_read.file)
        evaluator->summary->texture_read = node->span;
}

/* What a library function may do through a pointer or a reference. */
static void lend_target(Evaluator *evaluator, Node *call, Node *argument, Target target) {
    const char *name = call->function->name;
    if (target.kind == TARGET_LOCAL) {
        target.is_part = true;
        target.path = NULL;
        load_target(evaluator, argument, target);
        store_target(evaluator, argument, target, unknown_value());
    } else if (target.kind == TARGET_ARRAY && starts_with(name, "atomic")) {
        ArrayAccess *load = add_access(evaluator, call, target, false);
        ArrayAccess *store = add_access(evaluator, call, target, true);
        if (store)
            load->is_atomic = store->is_atomic = true;
    } else if (target.kind != TARGET_READ_ONLY && argument->kind != NODE_LITERAL) {
        give_up(evaluator, call, "pointer", arena_format(evaluator->arena, "what '%s' does with device memory", name));
    }
}

static bool may_change_argument(const Node *call, size_t index) {
    const Function *function = call->function;
    if (!index && call->kind == NODE_CALL && function->is_method)
        return !function->owner->is_const || holds_pointers(child(call, 0)->type);

    const CType *type = parameter_type(call, index);
    return type && type->is_reference && !type->is_const;
}

static Symbolic call_library(Evaluator *evaluator, Node *node) {
    const char *name = node->function->name;
    classify_library_call(evaluator, node);

    Symbolic values[2] = {{0}}, result = {0};
    for (size_t i = 0; i < node->children.count; i++) {
        Node *argument = child(node, i);
        bool is_lent = may_change_argument(node, i);
        Symbolic value = is_lent ? (Symbolic){.target = locate(evaluator, argument), .depth = ALWAYS_CHANGING}
                                 : evaluate_node(evaluator, argument);
        values[i > 0] = value;
        result.depth = MAX(result.depth, value.depth);

        if (is_lent || argument->type->form == FORM_POINTER || argument->type->form == FORM_ARRAY) {
            result.depth = ALWAYS_CHANGING;
            lend_target(evaluator, node, argument, value.target);
        }
    }
    count_work(evaluator, library_slots(name, node->type), node->type->form == FORM_REAL);

    bool is_integer_pair = node->type->form == FORM_INTEGER && node->children.count == 2 &&
                           child(node, 0)->type->is_unsigned == node->type->is_unsigned;
    if (is_integer_pair && (equal(name, "min") || equal(name, "max")))
        return extreme(evaluator, equal(name, "min"), values[0], values[1], node->type);

    if (starts_with(name, "tex") || starts_with(name, "__"))
        result.depth = ALWAYS_CHANGING;
    return result;
}

static bool is_running(const Evaluator *evaluator, const Function *function) {
    for (const CallFrame *frame = evaluator->frame; frame; frame = frame->caller)
        if (frame->function == function)
            return true;
    return false;
}

/* Such as make_int2(i, j), or dim3(x, y, z). */
static bool builds_vector(const Node *node) {
    const Function *function = node->function;
    if (!function || function->is_user || node->type->form != FORM_RECORD)
        return false;
    return starts_with(function->name, "make_") || (equal(function->name, "dim3") && node->children.count == AXES);
}

/* Whether the call can be printed without template arguments. */
static bool has_plain_name(const Node *node) {
    const Function *function = node->function;
    if (!function->is_template || node->kind == NODE_CONSTRUCT || starts_with(function->name, "operator"))
        return true;
    return function->is_method && !function->has_template_parameters;
}

Symbolic evaluate_call(Evaluator *evaluator, Node *node) {
    const Function *function = node->function;
    if (builds_vector(node))
        return structure_of(evaluator, node);

    if (function && !function->body)
        return call_library(evaluator, node);
    if (!function || function->is_virtual || is_running(evaluator, function) ||
        evaluator->local_count + function->variable_count + 2 * node->children.count + 1 > MOST_LOCALS) {
        give_up(evaluator, node, "call", "a call that is recursive, virtual or through a pointer");
        return unknown_value();
    }

    size_t first = node->kind == NODE_CALL && function->is_method, outer_count = evaluator->local_count;
    Symbolic *values = NEW_ARRAY(evaluator->arena, Symbolic, function->parameters.count);
    CallFrame frame = {evaluator->frame, function, node, outer_count + 1};
    /* An object under construction is one more local. */
    frame.self = first ? locate(evaluator, child(node, 0)) : (Target){TARGET_LOCAL, .local = outer_count};
    for (size_t i = 0; i < function->parameters.count && i + first < node->children.count; i++)
        values[i] = bound_value(evaluator, function->parameters.items[i]->type, child(node, i + first));

    evaluator->local_count += function->variable_count + 1;
    memset(evaluator->path.locals + outer_count, 0, (function->variable_count + 1) * sizeof(Local));
    for (size_t i = 0; i < function->parameters.count; i++)
        evaluator->path.locals[frame.base + function->parameters.items[i]->number].value = values[i];

    NodeFinding *finding = finding_of(evaluator, node);
    if (!finding->callee_body)
        finding->callee_body = normal_body(evaluator->arena, function);

    Path before = evaluator->path;
    size_t special_uses = evaluator->special_uses, jumps = evaluator->jumps;
    evaluator->frame = &frame;
    execute_node(evaluator, finding->callee_body);
    if (!evaluator->path.is_dead && (!frame.returned.locals || function->result->form == FORM_VOID))
        note_return(evaluator, unknown_value());

    evaluator->frame = frame.caller;
    evaluator->jumps = jumps;
    evaluator->local_count = outer_count;
    if (frame.returned.locals)
        before.locals = frame.returned.locals;
    if (before.locals != evaluator->path.locals)
        resume(evaluator, before);

    if (!evaluator->is_exploring && !evaluator->is_inside) {
        LIST_PUSH(evaluator->arena, evaluator->summary->callees, function);
        finding->is_specialized = evaluator->special_uses != special_uses || !has_plain_name(node);
        if (finding->is_specialized && node->kind == NODE_CONSTRUCT)
            give_up(evaluator, node, "construct", "a constructor that uses arrays or its thread's number");
        evaluator->special_uses += finding->is_specialized;
        const CType *result = function->result;
        bool is_whole_value = frame.result.target.kind == TARGET_READ_ONLY && !frame.result.target.is_part;
        finding->returns_copy =
            result->is_reference && result->is_const && result->form != FORM_ARRAY && is_whole_value;
    }

    if (node->kind != NODE_CONSTRUCT)
        return frame.result;
    Symbolic object = unknown_value();
    object.fields = frame.returned.locals ? frame.returned.locals[outer_count].value.fields : NULL;
    return object;
}
