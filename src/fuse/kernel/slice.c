/* Slicing goes by variables and ignores the order of statements: it may keep too much, never too little. */
#include "fuse/kernel/slice.h"

#include <string.h>

typedef struct {
    Arena *arena;
    Statements dropped;
    uint32_t independent_loops;
    LIST(const Variable *) needed;
    bool keeps_all; /* a local has a second name, so assignments cannot be told apart */
    bool has_grown;
} Slicer;

void collect_accesses(Arena *arena, const Node *node, Accesses *accesses) {
    if (!node)
        return;
    LIST_EACH (part, node->children)
        collect_accesses(arena, *part, accesses);
    if (!node->found)
        return;
    collect_accesses(arena, node->found->callee_body, accesses);
    if (node->found->load)
        LIST_PUSH(arena, *accesses, node->found->load);
    if (node->found->store)
        LIST_PUSH(arena, *accesses, node->found->store);
}

static bool is_store(const Node *node, const void *unused) {
    return node->found && (node->found->store || node_contains(node->found->callee_body, is_store, unused));
}

bool stores_anything(const Node *node) {
    return node_contains(node, is_store, NULL);
}

/* The local that an expression names, or points into. */
static const Variable *local_behind(const Node *node, bool is_pointer) {
    node = without_casts(node);
    if (is_pointer && node->type->form != FORM_ARRAY) {
        if (node_is(node, NODE_UNARY, "&"))
            return local_behind(child(node, 0), false);
        const Variable *found = NULL;
        for (size_t i = 0; (node->kind == NODE_BINARY || node->kind == NODE_CHOICE || node->kind == NODE_CALL) &&
                           i < node->children.count && !found;
             i++)
            found = child(node, i)->type->target ? local_behind(child(node, i), true) : NULL;
        return found;
    }
    if (node->kind == NODE_MEMBER || (node->kind == NODE_CALL && node->children.count))
        return local_behind(child(node, 0), false);
    if (node->kind == NODE_INDEX || node_is(node, NODE_UNARY, "*"))
        return local_behind(child(node, 0), true);
    return node->kind == NODE_VARIABLE && !node->variable->is_global ? node->variable : NULL;
}

static bool is_needed(const Slicer *slicer, const Variable *variable) {
    if (!slicer || !variable)
        return variable;
    LIST_EACH (needed, slicer->needed)
        if (*needed == variable)
            return true;
    return slicer->keeps_all;
}

/* With no slicer: whether it may set any local at all. */
static bool sets_needed(const Node *node, const void *slicer) {
    if (node->kind == NODE_ASSIGN || is_increment(node))
        return is_needed(slicer, local_behind(child(node, 0), false));
    if (node->kind == NODE_DECLARE)
        return is_needed(slicer, node->variable);
    if ((node->kind != NODE_CALL && node->kind != NODE_CONSTRUCT) || !node->function)
        return false;
    size_t first = node->kind == NODE_CALL && node->function->is_method;
    for (size_t i = 0; i < node->children.count; i++) {
        const CType *type = i >= first && i - first < node->function->parameters.count
                                ? node->function->parameters.items[i - first]->type
                                : NULL;
        if ((i < first || (type && type->is_reference && !type->is_const)) &&
            is_needed(slicer, local_behind(child(node, i), false)))
            return true;
        if (child(node, i)->type->target && is_needed(slicer, local_behind(child(node, i), true)))
            return true;
    }
    return false;
}

static bool makes_second_name(const Node *node, const void *unused) {
    (void)unused;
    if (node->kind == NODE_DECLARE && child(node, 0))
        return node->variable->type->is_reference
                   ? local_behind(child(node, 0), false) != NULL
                   : node->variable->type->form == FORM_POINTER && local_behind(child(node, 0), true);
    return node->kind == NODE_ASSIGN && node->type->form == FORM_POINTER && local_behind(child(node, 1), true);
}

static bool is_expression_statement(const Node *node) {
    return node->kind < NODE_BLOCK;
}

static bool is_body(const Node *parent, size_t index) {
    return parent->kind == NODE_BLOCK || (parent->kind == NODE_IF && index) ||
           (parent->kind == NODE_LOOP && index == LOOP_BODY);
}

bool find_store_statements(Arena *arena, const Node *body, Statements *statements) {
    if (!node_contains(body, is_store, NULL))
        return true;
    if (is_expression_statement(body)) {
        LIST_PUSH(arena, *statements, body);
        return !node_contains(body, sets_needed, NULL);
    }
    bool ok = true;
    for (size_t i = 0; i < body->children.count; i++)
        ok &= is_body(body, i) ? find_store_statements(arena, child(body, i), statements)
                               : !node_contains(child(body, i), is_store, NULL);
    return ok;
}

static bool is_dropped(const Slicer *slicer, const Node *node) {
    LIST_EACH (dropped, slicer->dropped)
        if (*dropped == node)
            return true;
    return false;
}

static bool keeps_a_store(const Slicer *slicer, const Node *node) {
    if (!node || is_dropped(slicer, node))
        return false;
    LIST_EACH (part, node->children)
        if (keeps_a_store(slicer, *part))
            return true;
    return is_store(node, NULL);
}

static void need_all(Slicer *slicer, const Node *node) {
    if (!node)
        return;
    if ((node->kind == NODE_VARIABLE || node->kind == NODE_DECLARE) && !is_needed(slicer, node->variable)) {
        LIST_PUSH(slicer->arena, slicer->needed, node->variable);
        slicer->has_grown = true;
    }
    LIST_EACH (part, node->children)
        need_all(slicer, *part);
}

static bool matters(const Slicer *slicer, const Node *node) {
    if (!node || !node->found || is_dropped(slicer, node))
        return false;
    if (node->kind == NODE_LOOP && node->mark && slicer->independent_loops >> (node->mark - 1) & 1)
        return keeps_a_store(slicer, node);
    if (node->kind != NODE_BLOCK && node->kind != NODE_IF && node->kind != NODE_LOOP)
        return node_contains_kind(node, NODE_RETURN) || node_contains(node, is_store, NULL) ||
               node_contains(node, sets_needed, slicer);
    LIST_EACH (part, node->children)
        if (matters(slicer, *part))
            return true;
    return false;
}

static bool has_loop_jump(const Node *node) {
    if (!node || node->kind == NODE_LOOP)
        return false;
    LIST_EACH (part, node->children)
        if (has_loop_jump(*part))
            return true;
    return node->kind == NODE_BREAK || node->kind == NODE_CONTINUE;
}

static Node *keep(Slicer *slicer, const Node *node) {
    if (!matters(slicer, node) && !(node && node->found && has_loop_jump(node)))
        return NULL;
    Node *copy = arena_copy(slicer->arena, node, sizeof *node);
    if (node->kind != NODE_BLOCK && node->kind != NODE_IF && node->kind != NODE_LOOP) {
        need_all(slicer, node);
        return copy;
    }
    memset(&copy->children, 0, sizeof copy->children);
    for (size_t i = 0; i < node->children.count; i++) {
        Node *part = is_body(node, i) ? keep(slicer, child(node, i)) : child(node, i);
        if (!is_body(node, i))
            need_all(slicer, part);
        else if (!part && (node->kind == NODE_LOOP || (node->kind == NODE_IF && i == 1)))
            part = node_new(slicer->arena, NODE_BLOCK, NULL, node->span);
        if (part || node->kind == NODE_LOOP)
            LIST_PUSH(slicer->arena, copy->children, part);
    }
    return copy;
}

Node *slice_body(Arena *arena, const Node *body, Statements dropped, uint32_t independent_loops) {
    Slicer slicer = {arena, dropped, independent_loops, .keeps_all = node_contains(body, makes_second_name, NULL)};
    Node *kept;
    do {
        slicer.has_grown = false;
        kept = keep(&slicer, body);
    } while (slicer.has_grown);
    return kept ? kept : node_new(arena, NODE_BLOCK, NULL, body->span);
}

static bool is_about_blocks(const Node *node, const void *unused) {
    (void)unused;
    return (node->kind == NODE_BUILTIN && !ends_with(node->text, "Dim")) ||
           (node->found && poly_has_kind(node->found->value, ATOM_BLOCK));
}

static bool has_effect(const Node *node, const void *unused) {
    (void)unused;
    return node->kind == NODE_ASSIGN || node->kind == NODE_CALL || is_increment(node);
}

bool is_affine_in_point(const Region *region, const Poly *poly) {
    Polys axes = {0};
    bool is_affine = poly_axes((Algebra *)&region->algebra, poly, &axes);
    LIST_EACH (axis, axes)
        is_affine &= *axis == region->point[0] || *axis == region->point[1] || *axis == region->point[2];
    return is_affine;
}

bool is_coordinate_arithmetic(const Region *region, const Node *node) {
    if (node->kind >= NODE_BLOCK || node->kind == NODE_FORMULA || !node->found || node->type->form != FORM_INTEGER ||
        !is_affine_in_point(region, node->found->value) || node_contains(node, has_effect, NULL))
        return false;
    bool takes_apart = node->kind == NODE_BINARY && strchr("/%>&", node->text[0]) && child(node, 0)->found &&
                       child(node, 0)->found->value && child(node, 0)->found->value->is_varying;
    return takes_apart || node_contains(node, is_about_blocks, NULL);
}

Node *formula_node(Arena *arena, const Poly *formula, const CType *type, Span span) {
    Node *node = node_new(arena, NODE_FORMULA, type, span);
    node->formula = formula;
    return node;
}

void replace_coordinate_arithmetic(const Region *region, Node *node) {
    if (node && is_coordinate_arithmetic(region, node)) {
        Finding *found = node->found;
        *node = *formula_node(region->algebra.arena, found->value, node->type, node->span);
        node->found = found;
    } else if (node) {
        LIST_EACH (part, node->children)
            replace_coordinate_arithmetic(region, *part);
    }
}
