/* Rewrites the counted loops that hide which elements a thread uses: one over a few neighbours is written out, and an
 * index that a loop moves along is computed from the counter. */
#include <string.h>

#include "fuse/kernel/evaluate.h"

enum { MOST_TRIPS = 11, MOST_UNROLLED_NODES = 4000 };

/* for (k = first; k < end; k++), or with <=, where nothing else changes k */
typedef struct {
    const CVariable *counter;
    Node *start; /* which declares k, or assigns to it */
    const Node *first, *limit;
} Counting;

static bool is_variable(const Node *node, const CVariable *variable) {
    return node && node->kind == NODE_VARIABLE && node->variable == variable;
}

/* Whether the node uses the variable as an object: sets it, or lets another name stand for it. */
static bool may_change(const Node *node, const void *variable) {
    for (size_t i = 0; i < node->children.count; i++) {
        const Node *part = child(node, i);
        const CType *type = node->kind == NODE_DECLARE ? node->variable->type : parameter_type(node, i);
        bool is_lent = (type && type->is_reference) || node->kind == NODE_OTHER || node_is(node, NODE_UNARY, "&");
        bool is_set = !i && (node->kind == NODE_ASSIGN || is_increment(node));

        bool passes_object_on = part && (part->kind == NODE_CHOICE || node_is(part, NODE_BINARY, ","));
        bool is_object = is_variable(part, variable) || (passes_object_on && node_mentions(part, variable));
        if (is_object && (is_lent || is_set))
            return true;
    }
    return false;
}

static bool has_other_name(const Node *node, const void *variable) {
    return node->kind != NODE_ASSIGN && !is_increment(node) && may_change(node, variable);
}

/* Whether only the statements that name the variable can change it. */
static bool is_plain_local(const Node *root, const CVariable *variable) {
    return !variable->is_global && variable->space == SPACE_LOCAL && !variable->type->is_reference &&
           !node_contains(root, has_other_name, variable);
}

static bool adds_one(const Node *step) {
    if (is_increment(step))
        return ends_with(step->text, "++");
    return node_is(step, NODE_ASSIGN, "+=") && child(step, 1)->kind == NODE_INTEGER && child(step, 1)->integer == 1;
}

static bool counts(const Node *root, const Node *loop, Counting *counting) {
    Node *start = child(loop, LOOP_START);
    const Node *condition = child(loop, LOOP_CONDITION), *step = child(loop, LOOP_STEP);
    if (start && start->kind == NODE_BLOCK && start->children.count == 1)
        start = child(start, 0);

    bool assigns = node_is(start, NODE_ASSIGN, "=") && child(start, 0)->kind == NODE_VARIABLE;
    bool declares = start && start->kind == NODE_DECLARE && child(start, 0);
    bool is_upper_bound = node_is(condition, NODE_BINARY, "<") || node_is(condition, NODE_BINARY, "<=");
    if (!(assigns || declares) || !is_upper_bound || !adds_one(step))
        return false;

    const CVariable *counter = (assigns ? child(start, 0) : start)->variable;
    *counting = (Counting){counter, start, child(start, assigns), child(condition, 1)};
    if (counter->type->form != FORM_INTEGER || counter->type->size_bytes < 4 || !is_plain_local(root, counter))
        return false;
    if (!is_variable(child(step, 0), counter) || !is_variable(without_casts(child(condition, 0)), counter))
        return false;
    return !node_may_have_effect(condition) && !node_contains(child(loop, LOOP_BODY), may_change, counter);
}

static const Node *find_declaration(const Node *node, const CVariable *variable) {
    if (!node || (node->kind == NODE_DECLARE && node->variable == variable))
        return node;

    LIST_EACH (part, node->children) {
        const Node *found = find_declaration(*part, variable);
        if (found)
            return found;
    }
    return NULL;
}

static bool compute(char operation, int64_t left, int64_t right, int64_t *result) {
    if (operation == '+')
        *result = left + right;
    else if (operation == '-')
        *result = left - right;
    else if (operation == '*')
        *result = left * right;
    else if (operation == '/' && right)
        *result = left / right;
    else
        return false;
    return true;
}

/* A number so small that no type's range matters, unless it is negative and the type unsigned. */
static bool small_constant(const Node *root, const Node *node, int64_t *number) {
    int64_t other;
    if (!node || node->type->form != FORM_INTEGER)
        return false;
    if (node->kind == NODE_INTEGER) {
        *number = node->integer;
    } else if (node->kind == NODE_VARIABLE) {
        const Node *declaration = node->variable->type->is_const ? find_declaration(root, node->variable) : NULL;
        return declaration && !node_mentions(declaration, node->variable) &&
               small_constant(root, child(declaration, 0), number);
    } else if (node->kind == NODE_CAST || node_is(node, NODE_UNARY, "-")) {
        if (!small_constant(root, child(node, 0), number))
            return false;
        if (node->kind == NODE_UNARY)
            *number = -*number;
    } else if (node->kind == NODE_BINARY) {
        if (!small_constant(root, child(node, 0), number) || !small_constant(root, child(node, 1), &other))
            return false;
        if (!compute(node->text[0], *number, other, number))
            return false;
    } else {
        return false;
    }

    return *number < 128 && *number >= (node->type->is_unsigned ? 0 : -128);
}

static bool is_element(const Node *node, const void *unused) {
    (void)unused;
    return (node->kind == NODE_INDEX || node_is(node, NODE_UNARY, "*")) && child(node, 0)->type->form == FORM_POINTER;
}

static bool may_load(const Node *node, const void *unused) {
    return is_element(node, unused) || (node->kind == NODE_CALL && node->function && node->function->body);
}

/* A loop that stores goes over fields or levels, which are better left a loop. */
static bool stays_a_loop(const Node *node, const void *unused) {
    return node->kind == NODE_BREAK || node->kind == NODE_CASE ||
           (node->variable && node->variable->space == SPACE_SHARED) ||
           (node->kind == NODE_ASSIGN && node_contains(child(node, 0), is_element, unused));
}

static size_t count_nodes(const Node *node) {
    size_t count = node != NULL;
    for (size_t i = 0; node && i < node->children.count; i++)
        count += count_nodes(child(node, i));
    return count;
}

static bool continues(const Node *node) {
    for (size_t i = 0; node && node->kind != NODE_LOOP && node->kind != NODE_DO && i < node->children.count; i++)
        if (continues(child(node, i)))
            return true;
    return node && node->kind == NODE_CONTINUE;
}

static Node *integer_node(Arena *arena, int64_t number, const CType *type, Span span) {
    Node *node = node_new(arena, NODE_INTEGER, type, span);
    node->integer = number;
    return node;
}

static Node *start_at(Arena *arena, Counting counting, int64_t number) {
    Node *start = node_copy(arena, counting.start);
    start->children.items[start->children.count - 1] = integer_node(arena, number, &int_type, start->span);
    return start;
}

void unroll_neighbour_loop(Arena *arena, const Node *root, Node *loop) {
    Counting counting;
    int64_t first, end;
    Node *body = child(loop, LOOP_BODY);
    if (!counts(root, loop, &counting))
        return;
    if (!small_constant(root, counting.first, &first) || !small_constant(root, counting.limit, &end))
        return;
    if (first < 0 && counting.limit->type->is_unsigned)
        return;

    end += equal(child(loop, LOOP_CONDITION)->text, "<=");
    int64_t trips = end - first;
    if (trips < 1 || trips > MOST_TRIPS || (size_t)trips * count_nodes(body) > MOST_UNROLLED_NODES)
        return;
    if (!node_contains(body, may_load, NULL) || node_contains(body, stays_a_loop, NULL))
        return;

    if (continues(body))
        body = node_of(arena, NODE_DO, NULL, NULL, body, integer_node(arena, 0, &bool_type, loop->span));

    Node *all = node_new(arena, NODE_BLOCK, NULL, loop->span);
    for (int64_t number = first; number < end; number++) {
        Node *trip = node_of(arena, NODE_BLOCK, NULL, NULL, start_at(arena, counting, number), node_copy(arena, body));
        child(trip, 1)->is_implicit |= body->kind == NODE_BLOCK && counting.start->kind == NODE_DECLARE;
        LIST_PUSH(arena, all->children, trip);
    }

    if (counting.start->kind == NODE_ASSIGN)
        LIST_PUSH(arena, all->children, start_at(arena, counting, end));
    *loop = *all;
}

typedef struct {
    const Node *root, *loop;
} LoopScope;

static bool may_differ_between_trips(const Node *node, const void *context) {
    const LoopScope *scope = context;
    if (node->kind == NODE_VARIABLE)
        return !is_plain_local(scope->root, node->variable) || node->type->form != FORM_INTEGER ||
               find_declaration(scope->loop, node->variable) || node_contains(scope->loop, may_change, node->variable);
    if (node->kind == NODE_BINARY)
        return !equal(node->text, "+") && !equal(node->text, "-") && !equal(node->text, "*");
    return node->kind != NODE_INTEGER && node->kind != NODE_BUILTIN && node->kind != NODE_CAST;
}

/* Whether the statement, which holds the loop, runs it at most once and uses the variable no more after it. */
static bool ends_with_loop(const Node *node, const Node *loop, const CVariable *variable) {
    if (!node || node == loop)
        return node;
    for (size_t i = node->children.count; (node->kind == NODE_BLOCK || node->kind == NODE_IF) && i--;)
        if (ends_with_loop(child(node, i), loop, variable))
            return true;
        else if (node_mentions(child(node, i), variable))
            return false;
    return false;
}

static void substitute(Arena *arena, Node *node, const CVariable *variable, const Node *value) {
    if (is_variable(node, variable))
        *node = *node_copy(arena, value);
    else if (node)
        LIST_EACH (part, node->children)
            substitute(arena, *part, variable, value);
}

/* index + (k - first + more) * stride, in the index's own type */
static Node *moved_index(Arena *arena, Counting counting, const Node *move, int more) {
    const Node *index = child(move, 0);
    const CType *type = index->type->form == FORM_POINTER ? &long_type : index->type;
    Node *counter = node_new(arena, NODE_VARIABLE, counting.counter->type, move->span);
    counter->variable = (CVariable *)counting.counter;

    Node *parts[] = {counter, node_copy(arena, counting.first), node_copy(arena, child(move, 1))};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (!equal(parts[i]->type->canonical, type->canonical))
            parts[i] = node_of(arena, NODE_CAST, NULL, type, parts[i], NULL);
        else
            parts[i]->is_implicit = false;

    Node *trips = node_of(arena, NODE_BINARY, "-", type, parts[0], parts[1]);
    if (more)
        trips = node_of(arena, NODE_BINARY, "+", type, trips, integer_node(arena, more, &int_type, move->span));

    return node_of(arena, NODE_BINARY, "+", index->type, node_copy(arena, index),
                   node_of(arena, NODE_BINARY, "*", type, trips, parts[2]));
}

static bool has_name_of(const Node *node, const void *variable) {
    return node->kind == NODE_VARIABLE && equal(node->variable->name, ((const CVariable *)variable)->name);
}

static bool hides_a_name_in(const Node *node, const void *expression) {
    return node->kind == NODE_DECLARE && node_contains(expression, has_name_of, node->variable);
}

static bool only_moves_here(const LoopScope *scope, const Node *move) {
    const Node *body = child(scope->loop, LOOP_BODY), *index = child(move, 0);
    if (!node_is(move, NODE_ASSIGN, "+=") || index->kind != NODE_VARIABLE || child(move, 1)->type->form != FORM_INTEGER)
        return false;

    const CVariable *variable = index->variable;
    LIST_EACH (statement, body->children)
        if (*statement != move && node_contains(*statement, may_change, variable))
            return false;
    bool is_index =
        index->type->form == FORM_POINTER || (index->type->form == FORM_INTEGER && index->type->size_bytes >= 4);
    if (!is_index || !is_plain_local(scope->root, variable) || find_declaration(scope->loop, variable))
        return false;
    if (node_mentions(child(scope->loop, LOOP_CONDITION), variable))
        return false;
    return !node_contains(child(move, 1), may_differ_between_trips, scope) &&
           ends_with_loop(scope->root, scope->loop, variable);
}

void compute_moving_indexes(Arena *arena, const Node *root, Node *loop) {
    Counting counting;
    LoopScope scope = {root, loop};
    Node *body = child(loop, LOOP_BODY);
    if (!counts(root, loop, &counting) || body->kind != NODE_BLOCK || continues(body) ||
        node_contains(counting.first, may_differ_between_trips, &scope))
        return;

    LIST_EACH (statement, body->children) {
        Node *move = *statement;
        if (!only_moves_here(&scope, move) ||
            node_contains(body, hides_a_name_in, moved_index(arena, counting, move, 0)))
            continue;

        *statement = node_new(arena, NODE_BLOCK, NULL, move->span);
        LIST_EACH (other, body->children)
            substitute(arena, *other, child(move, 0)->variable, moved_index(arena, counting, move, other > statement));
    }
}
