#include <string.h>

#include "base/map.h"
#include "compile/request.h"
#include "compile/scan.h"

typedef struct {
    Arena *arena;
    Map seen;
    Strings files;
} HeaderWalk;

static void add_if_present(HeaderWalk *walk, const char *path) {
    if (map_get(&walk->seen, path))
        return;
    map_put(walk->arena, &walk->seen, path, walk);

    /* By its real path, or one that includes "../x.h" could go on for ever. */
    const char *real_path = file_exists(path) ? path_absolute(walk->arena, path) : NULL;
    if (!real_path || (!equal(real_path, path) && map_get(&walk->seen, real_path)))
        return;
    map_put(walk->arena, &walk->seen, real_path, walk);
    LIST_PUSH(walk->arena, walk->files, real_path);
}

/* Takes any `include` before a name for a directive, which is many times faster than reading tokens. */
static void add_included(HeaderWalk *walk, const char *text, const char *own_folder, Strings folders) {
    for (const char *at = strstr(text, "include"); at; at = strstr(at, "include")) {
        at += strlen("include");
        at += strspn(at, " \t");
        if (*at != '<' && *at != '"')
            continue;

        const char *name = arena_copy(walk->arena, at + 1, strcspn(at + 1, ">\"\n"));
        if (*at == '"')
            add_if_present(walk, path_join(walk->arena, own_folder, name));
        LIST_EACH (folder, folders)
            add_if_present(walk, path_join(walk->arena, *folder, name));
    }
}

Strings scan_indirect_system_files(Arena *arena, const SourceScan *scan) {
    HeaderWalk walk = {arena};
    LIST_EACH (path, scan->system_files)
        add_if_present(&walk, *path);

    for (size_t i = 0; i < walk.files.count; i++) {
        Arena scratch = {0};
        Error ignored;
        const char *path = walk.files.items[i], *text = file_read_text(&scratch, path, LARGEST_SOURCE_BYTES, &ignored);
        if (text)
            add_included(&walk, text, path_directory(arena, path), scan->system_folders);
        arena_free(&scratch);
    }
    return walk.files;
}
