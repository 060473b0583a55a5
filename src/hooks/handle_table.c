#include "hooks/handle_table.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct HandleEntry {
    const void *handle;
    void *_Atomic value;
    struct HandleEntry *next;
} HandleEntry;

static HandleEntry *_Atomic *bucket_of(HandleTable *table, const void *handle) {
    return &table->buckets[((uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> 40) % HANDLE_BUCKETS];
}

static HandleEntry *find(HandleTable *table, const void *handle) {
    HandleEntry *entry = *bucket_of(table, handle);
    while (entry && entry->handle != handle)
        entry = entry->next;
    return entry;
}

void *handle_get(HandleTable *table, const void *handle) {
    HandleEntry *entry = find(table, handle);
    return entry ? entry->value : NULL;
}

void handle_put(HandleTable *table, const void *handle, void *value) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);

    HandleEntry *entry = find(table, handle);
    if (entry) {
        entry->value = value;
    } else if (value) {
        entry = malloc(sizeof *entry);
        if (!entry)
            abort();
        *entry = (HandleEntry){handle, value, *bucket_of(table, handle)};
        *bucket_of(table, handle) = entry;
    }
    pthread_mutex_unlock(&lock);
}
