/* From DWARF's entries to Types. */
#ifndef LATHE_COMPILE_SIGNATURE_DWARF_TYPES_H
#define LATHE_COMPILE_SIGNATURE_DWARF_TYPES_H

#include <elfutils/libdw.h>

#include "base/map.h"
#include "compile/signature/type.h"

#define EACH_CHILD(child, parent)                                                                                      \
    for (int more_ = dwarf_child(parent, &(child)) == 0; more_; more_ = dwarf_siblingof(&(child), &(child)) == 0)

typedef struct {
    Type *type;
    Dwarf_Die pointer;
} PendingTarget;

/* Start one as `TypeReader reader = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    Map known; /* by the entry's address */
    LIST(PendingTarget) pending;
    int depth;
} TypeReader;

/* The type of a parameter, a variable or a function's result. */
const Type *dwarf_type_of(TypeReader *reader, Dwarf_Die *entry);

#endif
