#include "fuse/graph/dot.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Arena *arena;
    const char *at;
    SourceLoc where;
    const char *token; /* NULL at the end */
    bool is_name;
    Error *err;
} DotScanner;

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (unsigned char)c >= 128;
}

static void skip_to(DotScanner *scanner, const char *end) {
    for (; scanner->at < end; scanner->at++)
        scanner->where.line += *scanner->at == '\n';
}

static void skip_blanks_and_comments(DotScanner *scanner) {
    for (;;) {
        const char *at = scanner->at;
        const char *close = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (close)
            skip_to(scanner, close + 2);
        else if (isspace((unsigned char)*at))
            skip_to(scanner, at + 1);
        else if (*at == '#' || starts_with(at, "//") || starts_with(at, "/*"))
            skip_to(scanner, at + strcspn(at, "\n"));
        else
            return;
    }
}

static bool advance(DotScanner *scanner) {
    skip_blanks_and_comments(scanner);
    const char *start = scanner->at, *end = start;
    scanner->is_name = *start == '"' || is_name_character(*start);

    if (*start != '"') {
        while (is_name_character(*end))
            end++;
        if (end == start && *start)
            end += starts_with(start, "->") ? 2 : 1;
        scanner->token = end > start ? arena_copy(scanner->arena, start, (size_t)(end - start)) : NULL;
        scanner->at = end;
        return true;
    }

    Text text = {.arena = scanner->arena};
    for (end++; *end && *end != '"'; end++) {
        end += *end == '\\' && (end[1] == '"' || end[1] == '\\');
        text_add_bytes(&text, end, 1);
    }

    if (!*end)
        return fail_at(scanner->err, STATUS_BAD_INPUT, scanner->where, "this string has no closing quote");

    scanner->token = text_string(&text);
    skip_to(scanner, end + 1);
    return true;
}

static bool is_at(const DotScanner *scanner, const char *symbol) {
    return !scanner->is_name && equal(scanner->token, symbol);
}

static bool take_name(DotScanner *scanner, const char *what, const char **name) {
    *name = scanner->token;
    if (!scanner->is_name)
        return fail_at(scanner->err, STATUS_BAD_INPUT, scanner->where,
                       "%s is expected here, in quotes if it is not a plain word", what);
    return advance(scanner);
}

static bool read_attributes(DotScanner *scanner, Map *attributes) {
    while (is_at(scanner, "[")) {
        if (!advance(scanner))
            return false;
        while (!is_at(scanner, "]")) {
            const char *name, *value;
            if (!take_name(scanner, "an attribute or ']'", &name))
                return false;

            if (!is_at(scanner, "="))
                return fail_at(scanner->err, STATUS_BAD_INPUT, scanner->where, "'=' is missing after %s", name);

            if (!advance(scanner) || !take_name(scanner, "a value", &value))
                return false;
            bool has_separator = is_at(scanner, ",") || is_at(scanner, ";");
            if (has_separator && !advance(scanner))
                return false;

            map_put(scanner->arena, attributes, name, (void *)value);
        }
        if (!advance(scanner))
            return false;
    }
    return true;
}

static bool read_statement(DotScanner *scanner, DotGraph *graph) {
    const char *from, *to;
    int line = scanner->where.line;

    if (!take_name(scanner, "a name", &from))
        return false;

    if (is_at(scanner, "=")) {
        if (!advance(scanner) || !take_name(scanner, "a value", &to))
            return false;
        map_put(scanner->arena, &graph->attributes, from, (void *)to);
        return true;
    }

    size_t first = graph->edges.count;
    for (; is_at(scanner, "->"); from = to) {
        if (!advance(scanner) || !take_name(scanner, "a node", &to))
            return false;
        LIST_PUSH(scanner->arena, graph->edges, (DotEdge){from, to, .line = line});
    }

    Map attributes = {0};
    if (!read_attributes(scanner,
                         first == graph->edges.count && equal(from, "graph") ? &graph->attributes : &attributes))
        return false;

    for (size_t i = first; i < graph->edges.count; i++)
        graph->edges.items[i].attributes = attributes;
    return true;
}

bool dot_parse(Arena *arena, const char *path, const char *text, DotGraph *graph, Error *err) {
    DotScanner scanner = {arena, text, {path, 1, 0}, .err = err};
    int depth = 0;
    if (!advance(&scanner))
        return false;

    while (scanner.token) {
        depth += is_at(&scanner, "{") - is_at(&scanner, "}");
        bool is_punctuation = is_at(&scanner, "{") || is_at(&scanner, "}") || is_at(&scanner, ";");
        bool ok = is_punctuation ? advance(&scanner) : read_statement(&scanner, graph);
        if (!ok)
            return false;
    }
    return !depth || fail_at(err, STATUS_BAD_INPUT, scanner.where, "the braces do not match");
}

const char *dot_quoted(Arena *arena, const char *text) {
    Text quoted = {.arena = arena};
    text_add(&quoted, "\"");
    for (; *text; text++) {
        if (*text == '\n')
            text_add(&quoted, "\\n");
        else if (*text == '&')
            text_add(&quoted, "&amp;");
        else if (*text == '"' || *text == '\\')
            text_format(&quoted, "\\%c", *text);
        else
            text_add_bytes(&quoted, text, 1);
    }
    text_add(&quoted, "\"");
    return quoted.data;
}
