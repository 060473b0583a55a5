/* Breaks the long lines of generated code. */
#include <limits.h>
#include <string.h>

#include "fuse/emit/emit.h"

enum { LINE_WIDTH = 120, MOST_INDENT = 40, CONTINUATION_INDENT = 8 };

/* The space to break at in the second half of `room` characters: after an operator or a comma, in the fewest brackets.
 * Returns 0 if there is no space. */
static size_t find_break(const char *text, size_t room) {
    size_t best = 0;
    int depth = 0, best_score = INT_MAX;
    for (size_t at = 0; at < room; at++) {
        depth += (strchr("([", text[at]) != NULL) - (strchr(")]", text[at]) != NULL);
        if (at <= room / 2 || text[at] != ' ')
            continue;

        int score = 2 * depth + (strchr(",+-|&?:=", text[at - 1]) ? 0 : 9);
        if (score <= best_score) {
            best = at;
            best_score = score;
        }
    }
    return best;
}

static void add_wrapped(Text *out, const char *line, size_t length) {
    bool has_string = !starts_with(line, "extern") && memchr(line, '"', length);
    bool may_break = *line != '#' && !has_string;
    size_t indent = MIN(strspn(line, " "), MOST_INDENT) + CONTINUATION_INDENT;

    for (size_t room = LINE_WIDTH; may_break && length > room; room = LINE_WIDTH - indent) {
        size_t end = find_break(line, room);
        if (!end)
            break;
        text_format(out, "%.*s\n%*s", (int)end, line, (int)indent, "");
        line += end + 1;
        length -= end + 1;
    }
    text_format(out, "%.*s\n", (int)length, line);
}

const char *wrap_lines(Arena *arena, const char *text) {
    Text out = {.arena = arena};
    while (*text) {
        size_t length = strcspn(text, "\n");
        add_wrapped(&out, text, length);
        text += length + (text[length] == '\n');
    }
    return text_string(&out);
}
