/* Cuts a kernel's body down to some of its stores, and to what those need. */
#ifndef LATHE_FUSE_KERNEL_SLICE_H
#define LATHE_FUSE_KERNEL_SLICE_H

#include "fuse/kernel/evaluate.h"

typedef LIST(const Node *) Statements;

/* These read the findings of the last evaluation. */

/* The accesses in a tree, those of its callees included. */
void collect_accesses(Arena *arena, const Node *node, ArrayAccesses *accesses);
bool stores_anything(const Node *node);
/* Whether it stores, or changes a local. */
bool has_effect(const Node *node);
/* The statements that store. Returns false if a store is part of something else, so that it cannot be left out. */
bool find_store_statements(Arena *arena, const Node *body, Statements *statements);
/* Leaves out the stores in `dropped`, the loops among `independent_loops` (a bit for each mark) that then store
 * nothing, and all that only they needed. The result shares its expressions with `body`. */
Node *slice_body(Arena *arena, const Node *body, Statements dropped, uint32_t independent_loops);

/* Whether it can be printed anywhere in a unit: it has no loop's counter in it. */
bool is_affine_in_point(const FusionRegion *region, const Poly *poly);
/* Whether an expression is better written as its value: it rebuilds a coordinate from threads and blocks, or takes
 * apart a number that was put together from coordinates. */
bool is_coordinate_arithmetic(const FusionRegion *region, const Node *node);
void replace_coordinate_arithmetic(const FusionRegion *region, Node *node);
Node *formula_node(Arena *arena, const Poly *formula, const CType *type, Span span);

#endif
