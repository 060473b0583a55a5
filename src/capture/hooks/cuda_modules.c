/* CUPTI shows each cubin as it is loaded, but not which module handle it becomes. It is loaded inside the call that
 * returns the handle, or inside the first one that needs it, so the thread ties the two together. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "capture/hooks/hooks.h"
#include "compile/signature/signature.h"

typedef struct Cubin {
    struct Cubin *earlier;
    uint32_t id;
    const void *module; /* NULL until it is known */
    pthread_t loader;
    uint64_t loader_call; /* which of that thread's calls loaded it */
    size_t size_bytes;
    char bytes[];
} Cubin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Cubin *latest;
static _Thread_local uint64_t call_number;

void cubin_loaded(uint32_t id, Bytes cubin) {
    Cubin *copy = malloc(sizeof *copy + cubin.size_bytes);
    if (!copy)
        return;
    *copy = (Cubin){.id = id, .loader = pthread_self(), .loader_call = call_number, .size_bytes = cubin.size_bytes};
    memcpy(copy->bytes, cubin.data, cubin.size_bytes);
    pthread_mutex_lock(&lock);
    copy->earlier = latest;
    latest = copy;
    pthread_mutex_unlock(&lock);
}

void cubin_unloaded(uint32_t id) {
    pthread_mutex_lock(&lock);
    Cubin **link = &latest;
    while (*link && (*link)->id != id)
        link = &(*link)->earlier;
    Cubin *unloaded = *link;
    *link = unloaded ? unloaded->earlier : NULL;
    free(unloaded);
    pthread_mutex_unlock(&lock);
}

void cubin_bind(const void *module) {
    pthread_mutex_lock(&lock);
    for (Cubin *cubin = latest; module && cubin; cubin = cubin->earlier)
        if (!cubin->module && pthread_equal(cubin->loader, pthread_self()) && cubin->loader_call == call_number)
            cubin->module = module;
    pthread_mutex_unlock(&lock);
    call_number++;
}

static bool defines(Arena *arena, const Cubin *cubin, const char *symbol, Program *program) {
    Error ignored; /* then it defines nothing that can be replayed */
    *program = (Program){0};
    if (!memmem(cubin->bytes, cubin->size_bytes, symbol, strlen(symbol) + 1) ||
        !signature_read_cubin(arena, (Bytes){cubin->bytes, cubin->size_bytes}, program, &ignored))
        return false;
    LIST_EACH (kernel, program->kernels)
        if (equal(kernel->symbol, symbol))
            return true;
    return false;
}

bool cubin_find(Recording *recording, const void *module, const char *symbol, Bytes *found, Program *program) {
    Arena scratch = {0};
    const Cubin *chosen = NULL;
    bool is_ambiguous = false;
    pthread_mutex_lock(&lock);
    for (const Cubin *cubin = latest; cubin && !chosen; cubin = cubin->earlier)
        chosen = cubin->module == module && defines(&scratch, cubin, symbol, program) ? cubin : NULL;
    for (const Cubin *cubin = chosen ? NULL : latest; cubin; cubin = cubin->earlier)
        if (!cubin->module && defines(&scratch, cubin, symbol, program)) {
            is_ambiguous |= chosen && (chosen->size_bytes != cubin->size_bytes ||
                                       memcmp(chosen->bytes, cubin->bytes, cubin->size_bytes) != 0);
            chosen = chosen ? chosen : cubin;
        }
    if (chosen)
        *found = (Bytes){arena_copy(&recording->arena, chosen->bytes, chosen->size_bytes), chosen->size_bytes};
    pthread_mutex_unlock(&lock);
    arena_free(&scratch);
    if (is_ambiguous)
        recording_warn(
            recording,
            "several loaded modules define it, and the latest was taken; a replay that agrees confirms that");
    *program = (Program){0};
    return chosen ? signature_read_cubin(&recording->arena, *found, program, &recording->err)
                  : fail(&recording->err, STATUS_BAD_INPUT, "the driver did not show the module that holds its code");
}
