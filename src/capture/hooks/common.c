#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/hooks/hooks.h"

typedef struct {
    const char *start, *path;
} LibrarySearch;

static int note_library(struct dl_phdr_info *info, size_t size, void *context) {
    LibrarySearch *search = context;
    (void)size;
    if (starts_with(path_name(info->dlpi_name), search->start) && !strstr(path_name(info->dlpi_name), "builtins"))
        search->path = info->dlpi_name;
    return search->path != NULL;
}

const char *loaded_library(const char *start) {
    LibrarySearch search = {start};
    dl_iterate_phdr(note_library, &search);
    return search.path;
}

/* RTLD_NEXT does not see a library that a Python module brought in for itself alone. */
void *original_function(const char *library, const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    const char *path = function ? NULL : loaded_library(library);
    if (path)
        function = dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), name);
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

RowBox next_box(size_t row_bytes, size_t slice_rows, size_t offset_bytes, size_t size_bytes) {
    size_t row = offset_bytes / row_bytes;
    RowBox box = {offset_bytes % row_bytes, row % slice_rows, row / slice_rows};
    box.row_bytes = MIN(row_bytes - box.x_bytes, size_bytes);
    box.rows = box.row_bytes < row_bytes ? 1 : MIN(size_bytes / row_bytes, slice_rows - box.y);
    return box;
}
