#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks.h"

typedef struct {
    const char *library;
    char path[4096];
} LibrarySearch;

static int note_library(struct dl_phdr_info *info, size_t size, void *context) {
    LibrarySearch *search = context;
    (void)size;
    if (!starts_with(path_name(info->dlpi_name), search->library) || strstr(info->dlpi_name, "builtins"))
        return 0;
    snprintf(search->path, sizeof search->path, "%s", info->dlpi_name);
    return 1;
}

/* RTLD_NEXT does not see a library that a Python module brought in for itself alone. */
void *original_function(const char *library, const char *name) {
    LibrarySearch search = {library};
    void *function = dlsym(RTLD_NEXT, name);
    if (!function && dl_iterate_phdr(note_library, &search))
        function = dlsym(dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD), name);
    if (!function) {
        fprintf(stderr, "lathe capture: the application calls %s, but has not loaded %s\n", name, library);
        abort();
    }
    return function;
}

const char *kernel_selector(const Program *program, const char *symbol) {
    const char *name = NULL;
    size_t namesake_count = 0;
    LIST_EACH (kernel, program->kernels)
        name = equal(kernel->symbol, symbol) ? kernel->name : name;
    LIST_EACH (kernel, program->kernels)
        namesake_count += equal(kernel->name, name);
    return namesake_count == 1 && !strpbrk(name, "({[&") ? name : symbol;
}
