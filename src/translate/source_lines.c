/* The CUDA source's lines in the OpenCL: as comments to read, and in a checked kernel as #line for Oclgrind. */
#include "translate/translation.h"

#include <string.h>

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

/* Without what could end a comment or a string, or carry it into the next line. */
const char *inert(Translation *t, const char *text, bool is_quoted) {
    char *copy = arena_strdup(t->arena, text);
    for (char *at = copy; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\\' || (*at == '?' && at[1] == '?') || (*at == '"' && is_quoted))
            *at = ' ';
    return copy;
}

void note_source(Translation *t, SourceLoc loc) {
    if (!loc.file || (loc.line == t->last_source.line && loc.file == t->last_source.file))
        return;
    t->last_source = loc;
    if (t->target->quotes_source)
        line(t, "// %s:%d: %s ", inert(t, path_name(loc.file), false), loc.line, inert(t, text_of_line(t, loc), false));
}

void emit_line_directive(Translation *t) {
    text_format(&t->out, "#line %d \"%s\"\n", t->last_source.line, inert(t, t->last_source.file, true));
}
