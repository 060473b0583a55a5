/* RTLD_NEXT is not enough. Python loads its extensions, and their cuBLAS with them, outside the global scope; and two
 * extensions may each bring their own release, whose handles the other must never see. */
#include "original.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/file.h"
#include "lookup.h"

enum { REMEMBERED = 256 };

typedef struct {
    const char *name;
    const void *caller;
    AnyFunction *function;
} Lookup;

bool is_in_same_object(const void *first, const void *second) {
    Dl_info one, other;
    return dladdr(first, &one) && dladdr(second, &other) && one.dli_fbase == other.dli_fbase;
}

static bool is_path_of_cublas(const char *path) {
    return starts_with(path_name(path), "libcublas");
}

bool is_in_cublas(const void *address) {
    Dl_info found;
    return dladdr(address, &found) && is_path_of_cublas(found.dli_fname);
}

void keep_loaded(const void *address) {
    Dl_info found;
    if (dladdr(address, &found))
        dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

/* Looks in a loaded object and in what it depends on. */
static void *find_from(const char *path, const char *name) {
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!object)
        return NULL;

    static const char in_this_library;
    void *address = plain_dlsym(object, name);
    dlclose(object);
    return address && !is_in_same_object(address, &in_this_library) ? address : NULL;
}

typedef struct {
    Arena arena;
    Strings paths;
} LoadedLibraries;

static int note_cublas(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    LoadedLibraries *loaded = context;
    if (is_path_of_cublas(object->dlpi_name))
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
        address = plain_dlsym(RTLD_NEXT, name);
    if (!address)
        address = find_in_any_cublas(name);

    /* The address is remembered, so its library must stay. */
    if (address)
        keep_loaded(address);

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
