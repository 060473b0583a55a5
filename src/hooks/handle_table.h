/* What the hooks know of an application's handles. A lookup is on the path of every launch, so it takes no lock. */
#ifndef LATHE_HOOKS_HANDLE_TABLE_H
#define LATHE_HOOKS_HANDLE_TABLE_H

#include <stdatomic.h>
#include <stddef.h>

enum { HANDLE_BUCKETS = 1 << 13 };

/* Zeroed, it is empty. Entries are never removed; a driver soon hands out a released handle's address again. */
typedef struct {
    struct HandleEntry *_Atomic buckets[HANDLE_BUCKETS];
} HandleTable;

void *handle_get(HandleTable *table, const void *handle); /* NULL when absent */
void handle_put(HandleTable *table, const void *handle, void *value);

#endif
