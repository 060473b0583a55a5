#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks/hooks.h"

typedef struct {
    const char *start, *path;
} LibrarySearch;

bool is_watching(WatchMode mode) {
    const Ledger *ledger = ledger_shared();
    return ledger && ledger->settings.mode == mode;
}

static int note_library(struct dl_phdr_info *info, size_t size, void *context) {
    LibrarySearch *search = context;
    const char *name = path_name(info->dlpi_name);
    (void)size;

    if (starts_with(name, search->start) && !strstr(name, "builtins"))
        search->path = info->dlpi_name;
    return search->path != NULL;
}

const char *loaded_library(const char *start) {
    LibrarySearch search = {start};
    dl_iterate_phdr(note_library, &search);
    return search.path;
}

void *original_function(const char *library, const char *name) {
    void *function = dlsym(RTLD_NEXT, name);
    if (function)
        return function;

    /* RTLD_NEXT does not see a library that a Python module brought in for itself alone. */
    const char *path = loaded_library(library);
    if (path)
        function = dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), name);
    if (function)
        return function;

    fprintf(stderr, "lathe: the application calls %s, but has not loaded %s\n", name, library);
    abort();
}

RowBox next_box(size_t row_bytes, size_t slice_rows, size_t offset_bytes, size_t size_bytes) {
    size_t row = offset_bytes / row_bytes;
    RowBox box = {offset_bytes % row_bytes, row % slice_rows, row / slice_rows};

    box.row_bytes = MIN(row_bytes - box.x_bytes, size_bytes);
    box.rows = box.row_bytes < row_bytes ? 1 : MIN(size_bytes / row_bytes, slice_rows - box.y);
    return box;
}
