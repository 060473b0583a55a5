/* The parser keeps only an instruction's innermost location, so the chains of `inlined_at` are read from the text. */
#include "explain/code/lines.h"

#include <stdio.h>
#include <string.h>

#include "base/map.h"

typedef struct {
    int file, line, column;
} Place;

typedef struct {
    Place own, call; /* `call.line` is 0 for code that is not inlined */
} Directive;

static bool read_directive(const char *line, Directive *directive) {
    *directive = (Directive){0};
    Place *own = &directive->own, *call = &directive->call;

    /* NOLINTBEGIN(cert-err34-c) */
    if (sscanf(line, " .loc %9d %9d %9d", &own->file, &own->line, &own->column) != 3 || own->line <= 0)
        return false;
    const char *rest = strstr(line, "inlined_at");
    if (rest)
        sscanf(rest, "inlined_at %9d %9d %9d", &call->file, &call->line, &call->column);
    /* NOLINTEND(cert-err34-c) */
    return true;
}

static const char *place_key(Arena *arena, Place place) {
    return arena_format(arena, "%d %d %d", place.file, place.line, place.column);
}

/* The index of the first directive in the kernel's body, or the count of lines. */
static size_t find_first_directive(Strings lines, const PtxFunction *kernel, Directive *directive) {
    if (!kernel->instructions.count)
        return lines.count;

    size_t index = MIN((size_t)kernel->instructions.items[0].ptx_line, lines.count) - 1;
    while (index > 0 && !strstr(lines.items[index], ".entry"))
        index--;

    size_t end = (size_t)kernel->instructions.items[kernel->instructions.count - 1].ptx_line;
    for (; index < MIN(end, lines.count); index++)
        if (read_directive(lines.items[index], directive))
            return index;
    return lines.count;
}

/* The parser has worked out the files' names, and an instruction that follows a directive in this file has its name. */
static const char *find_file_name(Strings lines, const PtxFunction *kernel, size_t first, int file) {
    Directive directive = {0}, next;
    size_t index = first;
    LIST_EACH (instruction, kernel->instructions) {
        for (; index < (size_t)instruction->ptx_line && index < lines.count; index++)
            if (read_directive(lines.items[index], &next))
                directive = next;
        if (directive.own.line && directive.own.file == file && instruction->source.file)
            return instruction->source.file;
    }
    return NULL;
}

static void follow_directives(Arena *scratch, Strings lines, int own_file, LineTable *table) {
    Map blamed = {0}; /* from the place of a call to the line that it was blamed on */
    int line = table->kernel.line;

    for (size_t i = 0; i < lines.count; i++) {
        Directive directive;
        if (strstr(lines.items[i], ".loc") && read_directive(lines.items[i], &directive)) {
            intptr_t of_call = (intptr_t)map_get(&blamed, place_key(scratch, directive.call));
            if (directive.own.file == own_file)
                line = directive.own.line;
            else if (directive.call.line && directive.call.file == own_file)
                line = directive.call.line;
            else if (of_call)
                line = (int)of_call;
            map_put(scratch, &blamed, place_key(scratch, directive.own), (void *)(intptr_t)line);
        }
        table->of_ptx_line[i + 1] = (SourceLoc){table->kernel.file, line};
    }
}

LineTable read_line_table(Arena *arena, const char *ptx, const PtxModule *module, const PtxFunction *kernel) {
    Arena scratch = {0};
    Strings lines = split(&scratch, ptx, '\n');
    LineTable table = {NEW_ARRAY(arena, SourceLoc, lines.count + 1), lines.count + 1};

    Directive opening = {0};
    size_t first = find_first_directive(lines, kernel, &opening);
    const char *file = first < lines.count ? find_file_name(lines, kernel, first, opening.own.file) : NULL;
    table.has_source = file != NULL;

    if (file) {
        table.kernel = (SourceLoc){file, opening.own.line};
        follow_directives(&scratch, lines, opening.own.file, &table);
    } else {
        table.kernel = (SourceLoc){module->path, kernel->instructions.count ? kernel->instructions.items->ptx_line : 1};
        for (size_t line = 0; line < table.count; line++)
            table.of_ptx_line[line] = (SourceLoc){module->path, (int)line};
    }

    arena_free(&scratch);
    return table;
}
