#include "case/catalog.h"

#include <stdlib.h>

#include "base/document.h"
#include "base/file.h"

static void add_file(Arena *arena, Catalog *catalog, const char *path) {
    Document document;
    Error err;
    if (!document_read(arena, path, &document, &err)) {
        LIST_PUSH(arena, catalog->problems, arena_strdup(arena, err.message));
        return;
    }

    const char *key = json_get_string(document.root, "key");
    if (!key && !json_object_get(document.root, "lathe"))
        return;
    key = key ? key : path_stem(arena, path);

    LIST_EACH (entry, catalog->entries)
        if (equal(entry->key, key))
            return;
    LIST_PUSH(arena, catalog->entries, (CatalogEntry){key, path});
}

Catalog catalog_read(Arena *arena) {
    const char *search_path = getenv("LATHE_CASE_PATH");
    Strings folders = split(arena, search_path ? search_path : "", ':');
    LIST_PUSH(arena, folders, install_path(arena, "share/lathe/cases"));

    Catalog catalog = {0};
    LIST_EACH (folder, folders) {
        Strings paths = directory_entries(arena, *folder);
        LIST_EACH (path, paths)
            if (has_extension(*path, ".yaml") || has_extension(*path, ".yml"))
                add_file(arena, &catalog, *path);
    }
    return catalog;
}

const CatalogEntry *catalog_find(const Catalog *catalog, const char *key) {
    const CatalogEntry *by_tail = NULL;
    size_t tail_count = 0;
    LIST_EACH (entry, catalog->entries) {
        if (equal(entry->key, key))
            return entry;
        if (equal(path_name(entry->key), path_name(key))) {
            by_tail = entry;
            tail_count++;
        }
    }
    return tail_count == 1 ? by_tail : NULL;
}
