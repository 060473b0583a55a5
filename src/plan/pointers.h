/* Values such as "@name+4", which point into a buffer. */
#ifndef LATHE_PLAN_POINTERS_H
#define LATHE_PLAN_POINTERS_H

#include "plan/scope.h"

/* The buffer that "@name" means. `pointee`, or NULL, is its type if it has no other. */
Buffer *pointed_buffer(Names *names, const char *name, const Type *pointee, Error *err);
/* Adds a value's offset to a link that has its buffer. */
bool add_pointer_offsets(Names *names, Value value, Link *link, Error *err);
/* Both of those. */
bool follow_pointer(Names *names, const Value *pointer, Link *link, Error *err);

#endif
