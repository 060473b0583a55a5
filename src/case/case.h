/* A case is all that is needed to repeat a launch. It is kept as the tree that its file holds, so flags, files, suites
 * and tuning all change it in one way, and it travels to the worker as it is. A place in the tree is written like a
 * path: "block", "args/n", "launches/0/grid". docs/cases.md describes the keys. */
#ifndef LATHE_CASE_CASE_H
#define LATHE_CASE_CASE_H

#include "base/document.h"

enum { CASE_FORMAT = 1 };

typedef struct {
    json_t *settings; /* every scalar is a string */
    /* From a place to the [file, line] that set it, or to null for a flag. That file is what an error names, and what
     * the place's paths are relative to. */
    json_t *origins;
} Case;

Case case_new(Arena *arena);
Case case_copy(Arena *arena, const Case *original);
/* Reads a case file on top of what the case holds. */
bool case_read(Arena *arena, Case *into, const char *path, Error *err);
/* Lays a mapping of case keys over the case: that at `place` ("" or such as "/kernels/3") in a document, such as a
 * suite. Keys in `foreign` are the caller's own, and are left out; any other unknown key is an error. */
bool case_merge(Arena *arena, Case *into, const Document *document, const char *place, Strings foreign, Error *err);
/* As a flag does: paths are relative to the current folder. Setting one of grid and overall removes the other.
 * A value of NULL removes the place. */
void case_set(Case *into, const char *place, const char *value);
void case_set_entry(Case *into, const char *key, const char *name, const char *value); /* the name may hold a '/' */
void case_define(Case *into, const char *name, const char *value);                     /* NULL defines the bare name */
/* Sets the argument of that name if there is one, since that would hide a `let`. */
void case_override(Case *into, const char *name, const char *value);
/* Removes the "p.x" and "p[1]" that a file gave, which would win over a new value for all of "p". */
void case_drop_members(Case *into, const char *key, const char *name);
void case_append(Case *into, const char *key, const char *value);

/* NULL where absent. */
json_t *case_get(const Case *from, const char *place);
const char *case_text(const Case *from, const char *place);
/* A list's strings; a lone string is a list of one. */
Strings case_list(Arena *arena, const Case *from, const char *place);
/* The expressions of a block or a grid, written as a list, with commas, or as 32x8. */
Strings case_axes(Arena *arena, const Case *from, const char *place);
bool case_flag(const Case *from, const char *place, bool otherwise);
/* Whether it says what is right, by a reference, expected values or a checker. */
bool case_has_answers(const Case *from);
/* Whether an item of `launches` is a copy or a fill. */
bool case_step_is_transfer(const json_t *item);
/* Whether its work can all go through one queue: it names no other, and has no host function that might. */
bool case_needs_one_queue(const Case *from);
/* Whether there is a list of launches, none of which takes this key from the case. */
bool case_launches_all_have(const Case *from, const char *key);
SourceLoc case_locate(const Case *from, const char *place);
/* Puts "file:line: " and the place in front of an error. Returns false. */
bool case_blame(const Case *from, const char *place, Error *err);
/* A path that stands at `place`, as seen from the current folder. */
const char *case_path(Arena *arena, const Case *from, const char *place, const char *path);
/* The same for a buffer's file, which is relative to `input-dir` or `output-dir` where a flag gave it. */
const char *case_input_path(Arena *arena, const Case *from, const char *place, const char *path);
const char *case_output_path(Arena *arena, const Case *from, const char *place, const char *path);
/* "outer/inner", or "inner" where `outer` is "". */
const char *place_join(Arena *arena, const char *outer, const char *inner);

/* The settings with their paths made relative to `directory` (or absolute, for NULL), and the format's version first.
 */
json_t *case_export(Arena *arena, const Case *from, const char *directory);
/* The sources and data files that it names, and the files that it was read from. Headers are not known here. */
Strings case_input_files(Arena *arena, const Case *from);
bool case_write(Arena *arena, const Case *from, const char *path, Error *err);

#endif
