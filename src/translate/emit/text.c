/* Lines of OpenCL C, and the CUDA source's lines among them: as comments to read, and in a checked kernel as #line for
 * Oclgrind. */
#include "translate/emit/emit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *format_list(Translation *t, const char *pattern, va_list arguments) {
    char buffer[256];
    va_list again;
    va_copy(again, arguments);
    size_t length = vsnprintf(buffer, sizeof buffer, pattern, arguments);

    char *text = arena_alloc(t->arena, length + 1);
    if (length < sizeof buffer)
        memcpy(text, buffer, length);
    else
        vsnprintf(text, length + 1, pattern, again);
    va_end(again);
    return text;
}

const char *code_format(Translation *t, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = format_list(t, pattern, arguments);
    va_end(arguments);
    return text;
}

static void emit_line_directive(Translation *t) {
    text_format(&t->out, "#line %d \"%s\"\n", t->last_source.line, inert_text(t, t->last_source.file, true));
}

void emit_line(Translation *t, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = format_list(t, pattern, arguments);
    va_end(arguments);

    if (t->target->checked && t->last_source.file)
        emit_line_directive(t);

    t->indent -= text[0] == '}';
    for (int i = ends_with(text, ":;"); i < t->indent; i++)
        text_add(&t->out, "    ");
    text_add(&t->out, text);
    text_add(&t->out, "\n");
    t->indent += ends_with(text, "{");
}

static const char *text_of_line(Translation *t, SourceLoc loc) {
    Strings *lines = map_get(&t->source_files, loc.file);
    if (!lines) {
        Error ignored;
        const char *text = file_read_text(t->arena, loc.file, 16 << 20, &ignored);
        lines = NEW(t->arena, Strings);
        *lines = split(t->arena, text ? text : "", '\n');
        map_put(t->arena, &t->source_files, loc.file, lines);
    }

    const char *text = (size_t)loc.line <= lines->count ? lines->items[loc.line - 1] : "";
    return trimmed(t->arena, text, MIN(strlen(text), 160));
}

const char *inert_text(Translation *t, const char *text, bool is_quoted) {
    char *copy = arena_strdup(t->arena, text);
    for (char *at = copy; *at; at++) {
        bool opens_trigraph = at[0] == '?' && at[1] == '?', closes_string = is_quoted && *at == '"';
        if ((unsigned char)*at < ' ' || *at == '\\' || opens_trigraph || closes_string)
            *at = ' ';
    }
    return copy;
}

void note_source(Translation *t, SourceLoc loc) {
    if (!loc.file || (loc.line == t->last_source.line && loc.file == t->last_source.file))
        return;
    t->last_source = loc;
    if (t->target->quotes_source)
        emit_line(t, "// %s:%d: %s ", inert_text(t, path_name(loc.file), false), loc.line,
                  inert_text(t, text_of_line(t, loc), false));
}
