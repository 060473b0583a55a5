#include "base/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool library_load(const char *what, Strings candidates, const LibrarySymbol *symbols, size_t count, void *table,
                  Error *err) {
    void *library = NULL;
    char cause[1024] = "";
    for (size_t i = 0; i < candidates.count && !library; i++) {
        library = dlopen(candidates.items[i], RTLD_LAZY | RTLD_LOCAL);
        if (!library && i == 0)
            snprintf(cause, sizeof cause, " (%s)", dlerror());
    }
    if (!library)
        return fail(err, STATUS_BAD_INPUT, "%s is not installed%s", what, cause);

    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address && !symbols[i].optional)
            return fail(err, STATUS_BAD_INPUT, "%s is too old: it has no %s", what, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &address, sizeof address);
    }
    return true;
}
