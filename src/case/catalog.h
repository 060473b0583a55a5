/* The cases that can be found by key: those in the folders of $LATHE_CASE_PATH, then those that Lathe ships. */
#ifndef LATHE_CASE_CATALOG_H
#define LATHE_CASE_CATALOG_H

#include "base/text.h"

typedef struct {
    const char *key; /* the file's `key`, or else its name without the extension */
    const char *path;
} CatalogEntry;

typedef struct {
    LIST(CatalogEntry) entries; /* each key once */
    Strings problems;           /* why a file could not be read */
} Catalog;

Catalog catalog_read(Arena *arena);
/* By the whole key, or by what follows the last '/' where only one key ends so. NULL if there is none. */
const CatalogEntry *catalog_find(const Catalog *catalog, const char *key);

#endif
