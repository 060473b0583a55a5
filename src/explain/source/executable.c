#include <stdlib.h>
#include <string.h>

#include "compile/signature/fat_binary.h"
#include "explain/source/find_ptx.h"

/* A larger one has a library's kernels linked in, and searching it would hold up a capture. */
enum { MOST_EXECUTABLE_BYTES = 64 << 20 };

static bool defines_all(Arena *arena, const char *ptx, const Program *module) {
    LIST_EACH (kernel, module->kernels)
        if (!strstr(ptx, arena_format(arena, ".entry %s(", kernel->symbol)))
            return false;
    return module->kernels.count > 0;
}

const char *ptx_in_executable(Arena *arena, const char *path, const Program *module) {
    Arena scratch = {0};
    Error ignored;
    Bytes file = {"", 0};
    if (!module->arch || !file_read(&scratch, path, MOST_EXECUTABLE_BYTES, &file, &ignored))
        file = (Bytes){"", 0};

    const char *found = NULL, *end = file.data + file.size_bytes;
    const char *at = memmem(file.data, file.size_bytes, fat_binary_start, sizeof fat_binary_start);
    for (; at && !found && end - at >= FAT_BINARY_HEADER_BYTES;
         at = memmem(at + 1, (size_t)(end - at - 1), fat_binary_start, sizeof fat_binary_start)) {
        Bytes fat_binary = {at, fat_binary_size(at)};
        if (fat_binary.size_bytes > (size_t)(end - at))
            continue;

        Bytes ptx = fat_binary_ptx(&scratch, fat_binary, (int)strtol(module->arch + strlen("sm_"), NULL, 10));
        if (ptx.size_bytes && defines_all(&scratch, ptx.data, module))
            found = arena_strdup(arena, ptx.data);
    }

    arena_free(&scratch);
    return found;
}
