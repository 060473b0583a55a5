/* Short ways to do common things with jansson. */
#ifndef LATHE_BASE_JSON_H
#define LATHE_BASE_JSON_H

#include <jansson.h>

#include "base/text.h"

/* Hands a reference to the arena, and returns the value. */
json_t *json_keep(Arena *arena, json_t *value);
/* A string from any bytes, with '?' for those that are not UTF-8. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_strings(Strings strings);
/* An array's strings, or a lone string as a list of one. They are borrowed from the value. */
Strings json_to_strings(Arena *arena, const json_t *value);

/* An object's member: NULL, 0 or false where it, or the object, is absent. */
const char *json_get_string(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);
json_int_t json_get_integer(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
/* The member whose key is the first `length` bytes of the text. */
json_t *json_get_by_prefix(const json_t *object, const char *text, size_t length);
/* The member, which is created empty if it is absent. */
json_t *json_ensure_object(json_t *object, const char *key);
json_t *json_ensure_array(json_t *object, const char *key);

json_t *json_read_file(Arena *arena, const char *path, Error *err);
/* Indented, and whole or not at all. The path "-" is standard output. */
bool json_write_file(const char *path, const json_t *value, Error *err);
const char *json_compact(Arena *arena, const json_t *value);

#endif
