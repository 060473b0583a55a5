/* Rewrites a copy of a function's body before it is evaluated, so that the analysis meets fewer forms. */
#include "fuse/kernel/evaluate.h"

/* __ldg(p) becomes *p, and __stcs(p, v) becomes *p = v: the hints to the cache may not suit a fused kernel. */
static void drop_cache_hint(Arena *arena, Node *call) {
    static const char *hinted[] = {"__ldg", "__ldca", "__ldcg", "__ldcs", "__ldlu", "__stcg", "__stcs", "__stwb"};
    if (!call->function || call->function->is_user ||
        !strings_contain((Strings){hinted, COUNT(hinted)}, call->function->name))
        return;

    Node *address = child(call, 0), *value = child(call, 1);
    Node *object = node_is(address, NODE_UNARY, "&")
                       ? child(address, 0)
                       : node_of(arena, NODE_UNARY, "*", address->type->target, address, NULL);
    *call = value ? *node_of(arena, NODE_ASSIGN, "=", object->type, object, value) : *object;
}

static bool declares_something_for(const Node *node, const void *user) {
    return node->kind == NODE_DECLARE && node_mentions(user, node->variable);
}

/* while (i < n) { ...; i += stride; }   becomes   for (; i < n; i += stride) { ... } */
static void move_step_to_head(Node *loop) {
    Node *body = child(loop, LOOP_BODY);
    if (child(loop, LOOP_STEP) || body->kind != NODE_BLOCK || !body->children.count)
        return;

    Node *last = child(body, body->children.count - 1);
    bool sets_variable = (last->kind == NODE_ASSIGN || is_increment(last)) && child(last, 0)->kind == NODE_VARIABLE;
    if (!sets_variable || !node_mentions(child(loop, LOOP_CONDITION), child(last, 0)->variable))
        return;
    if (node_contains_kind(body, NODE_CONTINUE) || node_contains(body, declares_something_for, last))
        return;

    loop->children.items[LOOP_STEP] = last;
    body->children.count--;
}

typedef struct {
    const CVariable *variable;
    bool is_stopped;     /* by a statement that its value cannot be moved past */
    bool reads_anything; /* on the way */
} DeclarationSearch;

/* Goes backwards over plain declarations that do not use the variable, and returns the variable's; or NULL. */
static Node *find_declaration(const Node *block, size_t end, DeclarationSearch *search) {
    Node *found = NULL;
    while (end-- && !found && !search->is_stopped) {
        Node *statement = child(block, end);
        if (statement->kind == NODE_BLOCK && statement->is_implicit) {
            found = find_declaration(statement, statement->children.count, search);
        } else if (statement->kind == NODE_DECLARE && statement->variable == search->variable) {
            found = statement;
        } else {
            search->is_stopped = statement->kind != NODE_DECLARE || node_may_have_effect(statement) ||
                                 node_mentions(statement, search->variable);
            search->reads_anything |= node_contains_kind(statement, NODE_VARIABLE);
        }
    }
    return found;
}

/* int i = first; for (; ...; i++)   becomes   int i; for (i = first; ...; i++) */
static void move_start_to_head(Arena *arena, const Node *block, size_t position) {
    Node *loop = child(block, position), *step = child(loop, LOOP_STEP);
    if (child(loop, LOOP_START) || !step || (step->kind != NODE_ASSIGN && !is_increment(step)))
        return;
    const Node *counter = child(step, 0);
    if (counter->kind != NODE_VARIABLE || counter->type->form != FORM_INTEGER || counter->variable->type->is_reference)
        return;

    DeclarationSearch search = {counter->variable};
    Node *declaration = find_declaration(block, position, &search);
    if (!declaration || !child(declaration, 0) || (search.reads_anything && node_may_have_effect(declaration)))
        return;

    loop->children.items[LOOP_START] =
        node_of(arena, NODE_ASSIGN, "=", counter->type, node_copy(arena, counter), child(declaration, 0));
    declaration->children.count = 0;
}

static void normalize(Arena *arena, Node *node) {
    if (!node)
        return;

    if (node->kind == NODE_CALL)
        drop_cache_hint(arena, node);
    if (node->kind == NODE_LOOP)
        move_step_to_head(node);

    for (size_t i = 0; i < node->children.count; i++) {
        normalize(arena, child(node, i));
        if (node->kind == NODE_BLOCK && child(node, i)->kind == NODE_LOOP)
            move_start_to_head(arena, node, i);
    }
}

/* Inner loops first, so that an outer one is judged by the size that it will have. */
static void open_up_loops(Arena *arena, const Node *root, Node *node) {
    if (!node)
        return;
    LIST_EACH (part, node->children)
        open_up_loops(arena, root, *part);

    if (node->kind != NODE_LOOP)
        return;
    compute_moving_indexes(arena, root, node);
    unroll_neighbour_loop(arena, root, node);
}

Node *normal_body(Arena *arena, const Function *function) {
    Node *body = node_copy(arena, function->body);
    normalize(arena, body);
    open_up_loops(arena, body, body);
    return body;
}
