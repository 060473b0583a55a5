/* RTLD_NEXT is not enough. Python loads its extensions, and their cuBLAS with them, outside the global scope; and two
 * extensions may each bring their own release, whose handles the other must never see. */
#include "original.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

#include "base/file.h"

enum { REMEMBERED = 256 };

typedef struct {
    const char *name;
    const void *caller;
    AnyFunction *function;
} Lookup;

static bool is_in_this_library(const void *address) {
    static const char marker;
    Dl_info mine, theirs;
    return dladdr(&marker, &mine) && dladdr(address, &theirs) && mine.dli_fbase == theirs.dli_fbase;
}

/* Looks in a loaded object and in what it depends on. */
static void *find_from(const char *path, const char *name) {
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!object)
        return NULL;

    void *address = dlsym(object, name);
    dlclose(object);
    return address && !is_in_this_library(address) ? address : NULL;
}

typedef struct {
    Arena arena;
    Strings paths;
} LoadedLibraries;

static int note_cublas(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    LoadedLibraries *loaded = context;
    if (starts_with(path_name(object->dlpi_name), "libcublas"))
        LIST_PUSH(&loaded->arena, loaded->paths, arena_strdup(&loaded->arena, object->dlpi_name));
    return 0;
}

/* For a caller that cannot be told: a tail call, or one through a foreign function interface. */
static void *find_in_any_cublas(const char *name) {
    LoadedLibraries loaded = {0};
    dl_iterate_phdr(note_cublas, &loaded);

    void *address = NULL;
    for (size_t i = 0; i < loaded.paths.count && !address; i++)
        address = find_from(loaded.paths.items[i], name);
    arena_free(&loaded.arena);
    return address;
}

static AnyFunction *find(const char *name, const void *caller) {
    Dl_info calling;
    void *address = dladdr(caller, &calling) ? find_from(calling.dli_fname, name) : NULL;
    if (!address)
        address = dlsym(RTLD_NEXT, name);
    if (!address)
        address = find_in_any_cublas(name);

    /* The address is remembered, so its library must stay. */
    Dl_info found;
    if (address && dladdr(address, &found))
        dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);

    AnyFunction *function;
    memcpy((void *)&function, (void *)&address, sizeof function);
    return function;
}

AnyFunction *original_function(const char *name, const void *caller) {
    static _Thread_local Lookup remembered[REMEMBERED];
    static _Thread_local size_t count;
    for (size_t i = 0; i < MIN(count, REMEMBERED); i++)
        if (remembered[i].name == name && remembered[i].caller == caller)
            return remembered[i].function;

    AnyFunction *function = find(name, caller);
    if (function)
        remembered[count++ % REMEMBERED] = (Lookup){name, caller, function};
    return function;
}
