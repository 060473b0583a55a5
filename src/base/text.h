/* Strings, lists of strings, and text that grows in an arena. */
#ifndef LATHE_BASE_TEXT_H
#define LATHE_BASE_TEXT_H

#include <stdint.h>

#include "base/arena.h"

typedef LIST(const char *) Strings;

/* Start one as `Text text = {.arena = arena}`. */
typedef struct {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_add_bytes(Text *text, const void *bytes, size_t size_bytes);
void text_add(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
const char *text_string(const Text *text); /* never NULL */

/* Two NULLs are equal. */
bool equal(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
bool is_identifier(const char *text);
/* The first place where the name stands as a whole word and is no member, or NULL. The text may be NULL. */
const char *find_word(const char *text, const char *name);
bool has_shell_characters(const char *text); /* any that a shell acts on even between double quotes */
size_t character_count(const char *text);    /* of UTF-8 */
char *trimmed(Arena *arena, const char *text, size_t length);
const char *replace_all(Arena *arena, const char *text, const char *part, const char *replacement);

/* Appends each string that is given. */
#define STRINGS_ADD(arena, list, ...)                                                                                  \
    strings_add_array(arena, list, (const char *const[]){__VA_ARGS__}, COUNT(((const char *const[]){__VA_ARGS__})))
void strings_add_array(Arena *arena, Strings *list, const char *const *strings, size_t count);
void strings_add_all(Arena *arena, Strings *list, Strings more);
bool strings_contain(Strings list, const char *string);
const char *strings_join(Arena *arena, Strings list, const char *separator);
/* Cuts at every separator; empty pieces are kept. */
Strings split(Arena *arena, const char *text, char separator);
/* Cuts at separators outside (), [], {}, quotes, and the <> of a template argument list. */
Strings split_outside_brackets(Arena *arena, const char *text, char separator);

/* The candidate that `word` is probably a typo for, or NULL. */
const char *nearest_name(const char *word, Strings candidates);
/* "; did you mean 'x'?" or else "; expected one of a, b, c", to end a message with. */
const char *suggestion(Arena *arena, const char *word, Strings candidates);

/* Two digits a byte. */
const char *format_hex(Arena *arena, const void *bytes, size_t size_bytes);
void parse_hex(const char *digits, void *bytes, size_t size_bytes);
/* "1.50 GiB" and "12.3 µs". */
const char *format_bytes(Arena *arena, uint64_t size_bytes);
const char *format_duration(Arena *arena, double duration_ns);

#endif
