/* Finds the products that nvcc would round differently in a pass than in the original kernel.
 *
 * A product that is stored was rounded; in a pass it may meet a sum of the next step. A product of arguments that is
 * added to data was fused into that sum; in a pass it would be computed once, ahead of the loop, and rounded. */
#include "fuse/emit/emit.h"
#include "fuse/kernel/evaluate.h"

typedef struct {
    const Node *declaration;
    size_t mentions;
} VariableUses;

static void count_uses(const Node *node, const CVariable *variable, VariableUses *uses) {
    if (!node)
        return;
    if (node->kind == NODE_DECLARE && node->variable == variable)
        uses->declaration = node;
    uses->mentions += node->kind == NODE_VARIABLE && node->variable == variable;
    LIST_EACH (part, node->children)
        count_uses(*part, variable, uses);
}

static bool is_real(const Node *node) {
    return node->type && node->type->form == FORM_REAL;
}

static void add_returned_products(Arena *arena, const Node *body, const Node *node, NodeList *products);

/* The products that give the expression's value as they are. `body` is the function that it stands in. */
static void add_products(Arena *arena, const Node *body, const Node *node, NodeList *products) {
    if (!node || !node->found || !is_real(node))
        return;

    bool keeps_type = node->kind == NODE_CAST && equal(child(node, 0)->type->canonical, node->type->canonical);
    if (node_is(node, NODE_BINARY, "*")) {
        LIST_PUSH(arena, *products, node);
    } else if (keeps_type || node_is(node, NODE_UNARY, "-")) {
        add_products(arena, body, child(node, 0), products);
    } else if (node->kind == NODE_CHOICE) {
        add_products(arena, body, child(node, 1), products);
        add_products(arena, body, child(node, 2), products);
    } else if (node->kind == NODE_CALL) {
        add_returned_products(arena, node->found->callee_body, node->found->callee_body, products);
    } else if (node->kind == NODE_VARIABLE) {
        VariableUses uses = {0};
        count_uses(body, node->variable, &uses);
        if (uses.declaration && uses.mentions == 1)
            add_products(arena, body, child(uses.declaration, 0), products);
    }
}

static void add_returned_products(Arena *arena, const Node *body, const Node *node, NodeList *products) {
    if (!node)
        return;
    if (node->kind == NODE_RETURN)
        add_products(arena, body, child(node, 0), products);
    LIST_EACH (part, node->children)
        add_returned_products(arena, body, *part, products);
}

static bool is_sum(const Node *node) {
    bool is_operation = node->kind == NODE_BINARY || node->kind == NODE_ASSIGN;
    return is_operation && is_real(node) && (node->text[0] == '+' || node->text[0] == '-');
}

/* The compiler folds a product of constants in any kernel. */
static bool is_constant(const Node *body, const Node *node) {
    if (node->kind == NODE_VARIABLE) {
        VariableUses uses = {0};
        count_uses(body, node->variable, &uses);
        const Node *value = uses.declaration ? child(uses.declaration, 0) : node->variable->initializer;
        return node->variable->type->is_const && value && is_constant(body, value);
    }

    LIST_EACH (part, node->children)
        if (*part && !is_constant(body, *part))
            return false;
    return node->kind != NODE_FORMULA && node->kind != NODE_BUILTIN;
}

static void add_steady_addends(Arena *arena, const Node *body, const Node *sum, Products *found) {
    NodeList addends = {0};
    add_products(arena, body, child(sum, 0), &addends);
    add_products(arena, body, child(sum, 1), &addends);
    LIST_EACH (product, addends)
        if ((*product)->found->depth != ALWAYS_CHANGING && !is_constant(body, *product))
            LIST_PUSH(arena, found->steady, *product);
}

static void visit(Arena *arena, const Node *body, const Node *node, Products *found) {
    if (!node || !node->found)
        return;

    const Node *target = node->kind == NODE_ASSIGN ? child(node, 0) : NULL;
    bool stores = target && target->found && target->found->store;
    if (stores && equal(node->text, "="))
        add_products(arena, body, child(node, 1), &found->stored);
    if (is_sum(node) && node->found->depth == ALWAYS_CHANGING)
        add_steady_addends(arena, body, node, found);

    visit(arena, node->found->callee_body, node->found->callee_body, found);
    LIST_EACH (part, node->children)
        visit(arena, body, *part, found);
}

Products find_products(Arena *arena, const FusionUnit *unit) {
    Products found = {0};
    visit(arena, unit->body, unit->body, &found);
    return found;
}

bool products_hold(NodeList products, const Node *node) {
    LIST_EACH (product, products)
        if (*product == node)
            return true;
    return false;
}
