/* Slicing goes by variables and ignores the order of statements: it may keep too much, never too little. */
#include "fuse/kernel/slice.h"

#include <string.h>

typedef struct {
    Arena *arena;
    Statements dropped;
    uint32_t independent_loops;
    LIST(size_t) needed; /* locals */
    bool has_grown;
} Slicer;

void collect_accesses(Arena *arena, const Node *node, ArrayAccesses *accesses) {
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

static bool changes_something(const Node *node, const void *unused) {
    return node->found && (node->found->changed_locals.count || is_store(node, unused));
}

bool has_effect(const Node *node) {
    return node_contains(node, changes_something, NULL);
}

static bool changes_a_local(const Node *node, const void *unused) {
    (void)unused;
    return node->found && node->found->changed_locals.count;
}

static bool is_needed(const Slicer *slicer, size_t local) {
    LIST_EACH (needed, slicer->needed)
        if (*needed == local)
            return true;
    return false;
}

static bool sets_needed(const Node *node, const void *slicer) {
    if (node->kind == NODE_DECLARE)
        return is_needed(slicer, FIRST_VARIABLE + node->variable->number);

    for (size_t i = 0; node->found && i < node->found->changed_locals.count; i++)
        if (is_needed(slicer, node->found->changed_locals.items[i]))
            return true;
    return false;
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
        return !node_contains(body, changes_a_local, NULL);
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

    if (node->variable && !node->variable->is_global && !is_needed(slicer, FIRST_VARIABLE + node->variable->number)) {
        LIST_PUSH(slicer->arena, slicer->needed, FIRST_VARIABLE + node->variable->number);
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
    Slicer slicer = {arena, dropped, independent_loops};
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

bool is_affine_in_point(const FusionRegion *region, const Poly *poly) {
    Polys axes = {0};
    bool is_affine = poly_axes((Algebra *)&region->algebra, poly, &axes);
    LIST_EACH (axis, axes)
        is_affine &= *axis == region->point[0] || *axis == region->point[1] || *axis == region->point[2];
    return is_affine;
}

bool is_coordinate_arithmetic(const FusionRegion *region, const Node *node) {
    if (node->kind >= NODE_BLOCK || node->kind == NODE_FORMULA || !node->found || node->type->form != FORM_INTEGER)
        return false;
    if (!is_affine_in_point(region, node->found->value) || has_effect(node))
        return false;

    bool divides = node->kind == NODE_BINARY && strchr("/%>&", node->text[0]);
    const NodeFinding *dividend = divides ? child(node, 0)->found : NULL;
    bool takes_apart = dividend && dividend->value && dividend->value->is_varying;
    return takes_apart || node_contains(node, is_about_blocks, NULL);
}

Node *formula_node(Arena *arena, const Poly *formula, const CType *type, Span span) {
    Node *node = node_new(arena, NODE_FORMULA, type, span);
    node->formula = formula;
    return node;
}

void replace_coordinate_arithmetic(const FusionRegion *region, Node *node) {
    if (node && is_coordinate_arithmetic(region, node)) {
        NodeFinding *found = node->found;
        *node = *formula_node(region->algebra.arena, found->value, node->type, node->span);
        node->found = found;
    } else if (node) {
        LIST_EACH (part, node->children)
            replace_coordinate_arithmetic(region, *part);
    }
}
