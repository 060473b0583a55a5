#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *make_room(Text *text, size_t more_bytes) {
    if (text->length + more_bytes >= text->capacity) {
        text->capacity = MAX(64, 2 * (text->length + more_bytes));
        char *grown = arena_alloc(text->arena, text->capacity);
        text->data = text->length ? memcpy(grown, text->data, text->length) : grown;
    }

    text->length += more_bytes;
    text->data[text->length] = '\0';
    return text->data + text->length - more_bytes;
}

void text_add_bytes(Text *text, const void *bytes, size_t size_bytes) {
    if (size_bytes)
        memcpy(make_room(text, size_bytes), bytes, size_bytes);
}

void text_add(Text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    va_start(args, format);
    vsnprintf(make_room(text, length), length + 1, format, args);
    va_end(args);
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

bool equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && equal(text + length - suffix_length, suffix);
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

bool is_identifier(const char *text) {
    if (!*text || isdigit((unsigned char)*text))
        return false;
    while (is_name_character(*text))
        text++;
    return !*text;
}

const char *find_word(const char *text, const char *name) {
    if (!text)
        return NULL;

    for (const char *at = strstr(text, name); at; at = strstr(at + 1, name)) {
        bool starts_word = at == text || (!is_name_character(at[-1]) && at[-1] != '.');
        if (starts_word && !is_name_character(at[strlen(name)]))
            return at;
    }
    return NULL;
}

bool has_shell_characters(const char *text) {
    return strpbrk(text, "\"$`\\") != NULL;
}

size_t character_count(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

char *trimmed(Arena *arena, const char *text, size_t length) {
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_copy(arena, text, length);
}

void strings_add_array(Arena *arena, Strings *list, const char *const *strings, size_t count) {
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(arena, *list, strings[i]);
}

void strings_add_all(Arena *arena, Strings *list, Strings more) {
    strings_add_array(arena, list, more.items, more.count);
}

bool strings_contain(Strings list, const char *string) {
    LIST_EACH (item, list)
        if (equal(*item, string))
            return true;
    return false;
}

const char *strings_join(Arena *arena, Strings list, const char *separator) {
    Text text = {.arena = arena};
    for (size_t i = 0; i < list.count; i++)
        text_format(&text, "%s%s", i ? separator : "", list.items[i]);
    return text_string(&text);
}

Strings split(Arena *arena, const char *text, char separator) {
    Strings pieces = {0};
    for (const char *end;; text = end + 1) {
        end = strchrnul(text, separator);
        LIST_PUSH(arena, pieces, arena_copy(arena, text, (size_t)(end - text)));
        if (!*end)
            return pieces;
    }
}

/* Where the template argument list that opens at `open` closes, or NULL if this `<` is a comparison or a shift. */
static const char *template_end(const char *start, const char *open) {
    if (open == start || !is_name_character(open[-1]) || open[1] == '<')
        return NULL;

    enum { MOST_DEPTH = 64 }; /* or a long run of comparisons would be read again from each of them */
    int depth = 0;
    for (const char *c = open; *c && depth <= MOST_DEPTH && !strchr("=?&|", *c); c++) {
        depth += (*c == '<') - (*c == '>');
        if (depth == 0)
            return is_name_character(c[1]) ? NULL : c;
    }
    return NULL;
}

Strings split_outside_brackets(Arena *arena, const char *text, char separator) {
    Strings pieces = {0};
    const char *piece = text;
    int depth = 0;
    for (const char *c = text;; c++) {
        if (!*c || (*c == separator && depth == 0)) {
            LIST_PUSH(arena, pieces, arena_copy(arena, piece, (size_t)(c - piece)));
            if (!*c)
                return pieces;
            piece = c + 1;
            continue;
        }

        const char *close = NULL;
        if (*c == '"' || *c == '\'')
            close = strchr(c + 1, *c);
        else if (*c == '<')
            close = template_end(text, c);

        if (close)
            c = close;
        else if (strchr("([{", *c))
            depth++;
        else if (strchr(")]}", *c) && depth)
            depth--;
    }
}

enum { LONGEST_COMPARED = 63 };

/* Edit distance, ignoring case, with a swap of neighbours as one edit. */
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = MIN(strlen(a), LONGEST_COMPARED), columns = MIN(strlen(b), LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }

            size_t change = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            cost[i][j] = MIN(change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

const char *nearest_name(const char *word, Strings candidates) {
    const char *nearest = NULL;
    size_t limit = (strlen(word) + 1) / 3 + 1;
    LIST_EACH (candidate, candidates) {
        size_t distance = edit_distance(word, *candidate);
        if (distance < limit) {
            limit = distance;
            nearest = *candidate;
        }
    }
    return nearest;
}

const char *suggestion(Arena *arena, const char *word, Strings candidates) {
    enum { MOST_LISTED = 24 };
    const char *nearest = nearest_name(word, candidates);
    if (nearest)
        return arena_format(arena, "; did you mean '%s'?", nearest);
    if (!candidates.count || candidates.count > MOST_LISTED)
        return "";
    return arena_format(arena, "; expected one of %s", strings_join(arena, candidates, ", "));
}

static const char *format_scaled(Arena *arena, double value, double step, const char *const *units) {
    for (; value >= step && units[1]; units++)
        value /= step;

    int decimals = (value < 10) + (value < 100); /* for three significant digits */
    return arena_format(arena, "%.*f %s", decimals, value, *units);
}

const char *format_bytes(Arena *arena, uint64_t size_bytes) {
    if (size_bytes < 1024)
        return arena_format(arena, "%" PRIu64 " B", size_bytes);
    return format_scaled(arena, (double)size_bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

const char *format_duration(Arena *arena, double duration_ns) {
    return format_scaled(arena, duration_ns, 1000, (const char *[]){"ns", "µs", "ms", "s", NULL});
}

const char *replace_all(Arena *arena, const char *text, const char *part, const char *replacement) {
    Text result = {.arena = arena};
    for (const char *at; *part && (at = strstr(text, part)); text = at + strlen(part)) {
        text_add_bytes(&result, text, (size_t)(at - text));
        text_add(&result, replacement);
    }
    text_add(&result, text);
    return text_string(&result);
}

const char *format_hex(Arena *arena, const void *bytes, size_t size_bytes) {
    char *digits = arena_alloc(arena, 2 * size_bytes + 1);
    for (size_t i = 0; i < 2 * size_bytes; i++)
        digits[i] = "0123456789abcdef"[((const unsigned char *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return digits;
}

void parse_hex(const char *digits, void *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        ((char *)bytes)[i] = (char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
}
