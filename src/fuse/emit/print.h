/* What the files that print a unit's tree share. */
#ifndef LATHE_FUSE_EMIT_PRINT_H
#define LATHE_FUSE_EMIT_PRINT_H

#include "fuse/emit/emit.h"

/* Precedences, the loosest first. */
enum { COMMA = 1, ASSIGNMENT, CHOICE, OR, AND, SUM = 12, PREFIX = 14, POSTFIX };

typedef struct {
    const char *text, *name;
} Callee;

typedef struct {
    Arena *arena;
    const FusedGroup *group;
    const FusionUnit *unit;
    Text *functions;
    const TimeLoop *loop; /* set for a stage of a pass */
    Products products;
    LIST(Callee) callees;
    const ArrayAccess *field_load; /* of a field of the element that is about to be printed */
    bool is_decided;               /* within an expression whose value inside has been given */
} Printer;

typedef struct {
    const char *text;
    int precedence;
} Printed;

/* spelling.c */
const char *printed_global_name(Arena *arena, const char *name);
const char *printed_variable_name(Arena *arena, const CVariable *variable);
Printed print_formula(Arena *arena, const Poly *poly, const CType *type);
Printed print_integer(Arena *arena, const Node *node);

/* print.c */
void print_statement(Printer *printer, Text *out, const Node *node, int indent);

#endif
