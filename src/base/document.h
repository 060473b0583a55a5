/* YAML files as JSON trees. Every scalar is a string, since what it means depends on where it stands; an empty
 * value is null. A file is at most 16 MiB, nests at most 64 deep, and has at most a million values, with its aliases
 * written out. */
#ifndef LATHE_BASE_DOCUMENT_H
#define LATHE_BASE_DOCUMENT_H

#include "base/json.h"

typedef struct {
    const char *path;
    json_t *root;
    json_t *lines; /* from a place such as "/launches/0/grid" to its line */
} Document;

bool document_read(Arena *arena, const char *path, Document *document, Error *err);
/* Where a place is, or else the nearest place that holds it. */
SourceLoc document_locate(const Document *document, const char *place);
/* Any JSON tree as YAML text. */
const char *document_format(Arena *arena, const json_t *root);

#endif
