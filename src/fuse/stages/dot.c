#include "fuse/stages/dot.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    Arena *arena;
    const char *at;
    SourceLoc where;
    const char *token; /* NULL at the end */
    bool is_name;
    Error *err;
} Scanner;

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (unsigned char)c >= 128;
}

static void skip_to(Scanner *scanner, const char *end) {
    for (; scanner->at < end; scanner->at++)
        scanner->where.line += *scanner->at == '\n';
}

static bool advance(Scanner *scanner) {
    for (const char *at;
         isspace((unsigned char)*(at = scanner->at)) || *at == '#' || starts_with(at, "//") || starts_with(at, "/*");) {
        const char *close = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        skip_to(scanner, close ? close + 2 : isspace((unsigned char)*at) ? at + 1 : at + strcspn(at, "\n"));
    }
    const char *start = scanner->at, *end = start;
    scanner->is_name = *start == '"' || is_name_character(*start);
    if (*start != '"') {
        while (is_name_character(*end))
            end++;
        end = end > start ? end : start + (starts_with(start, "->") ? 2 : *start != '\0');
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

static bool is_at(const Scanner *scanner, const char *symbol) {
    return !scanner->is_name && equal(scanner->token, symbol);
}

static bool take_name(Scanner *scanner, const char *what, const char **name) {
    *name = scanner->token;
    return scanner->is_name ? advance(scanner)
                            : fail_at(scanner->err, STATUS_BAD_INPUT, scanner->where,
                                      "%s is expected here, in quotes if it is not a plain word", what);
}

static bool read_attributes(Scanner *scanner, Map *attributes) {
    while (is_at(scanner, "[")) {
        if (!advance(scanner))
            return false;
        while (!is_at(scanner, "]")) {
            const char *name, *value;
            if (!take_name(scanner, "an attribute or ']'", &name))
                return false;
            if (!is_at(scanner, "="))
                return fail_at(scanner->err, STATUS_BAD_INPUT, scanner->where, "'=' is missing after %s", name);
            if (!advance(scanner) || !take_name(scanner, "a value", &value) ||
                ((is_at(scanner, ",") || is_at(scanner, ";")) && !advance(scanner)))
                return false;
            map_put(scanner->arena, attributes, name, (void *)value);
        }
        if (!advance(scanner))
            return false;
    }
    return true;
}

static bool read_statement(Scanner *scanner, DotGraph *graph) {
    const char *from, *to;
    int line = scanner->where.line;
    if (!take_name(scanner, "a name", &from))
        return false;
    if (is_at(scanner, "=")) {
        bool ok = advance(scanner) && take_name(scanner, "a value", &to);
        if (ok)
            map_put(scanner->arena, &graph->attributes, from, (void *)to);
        return ok;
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
    Scanner scanner = {arena, text, {path, 1, 0}, .err = err};
    int depth = 0;
    for (bool ok = advance(&scanner); ok;) {
        if (!scanner.token)
            return !depth || fail_at(err, STATUS_BAD_INPUT, scanner.where, "the braces do not match");
        depth += is_at(&scanner, "{") - is_at(&scanner, "}");
        ok = is_at(&scanner, "{") || is_at(&scanner, "}") || is_at(&scanner, ";") ? advance(&scanner)
                                                                                  : read_statement(&scanner, graph);
    }
    return false;
}

const char *dot_quoted(Arena *arena, const char *text) {
    Text quoted = {.arena = arena};
    text_add(&quoted, "\"");
    for (; *text; text++)
        text_format(&quoted,
                    *text == '\n'                   ? "\\n"
                    : *text == '&'                  ? "&amp;"
                    : *text == '"' || *text == '\\' ? "\\%c"
                                                    : "%c",
                    *text);
    text_add(&quoted, "\"");
    return quoted.data;
}
