/* Turns values into the bytes of a type: numbers, structs, arrays, pointers and views. */
#ifndef LATHE_PLAN_PACK_H
#define LATHE_PLAN_PACK_H

#include "plan/scope.h"

/* Tells the entries of a name and of its members their types, which expressions need before anything is packed. */
void declare_name(Names *names, const char *name, const Type *type);
/* Whether the case gives the name, or any member of it, a value. */
bool name_is_given(const Names *names, const char *name);
bool pack_name(Names *names, const char *name, const Type *type, Packed *packed, Error *err);
bool pack_elements(Names *names, const char *name, const char *place, const Type *element, Strings items,
                   Packed *packed, Error *err);
bool pack_hex(Arena *arena, const char *digits, Packed *packed, Error *err);
bool missing_argument(const char *name, Error *err);

#endif
