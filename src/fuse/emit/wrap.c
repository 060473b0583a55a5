/* Breaks the long lines of generated code. */
#include <string.h>

#include "fuse/emit/emit.h"

enum { LINE_WIDTH = 120 };

const char *wrap_lines(Arena *arena, const char *text) {
    Text out = {.arena = arena};
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        size_t indent = strspn(text, " "), start = 0;
        bool may_break = *text != '#' && (starts_with(text, "extern") || !memchr(text, '"', length));
        for (size_t room = LINE_WIDTH; may_break && length - start > room; room = LINE_WIDTH - MIN(indent, 40) - 8) {
            /* The best place is after an operator or a comma, in the fewest brackets. */
            size_t best = 0;
            int depth = 0, best_score = 1000;
            for (size_t at = start; at < start + room; at++) {
                depth += strchr("([", text[at]) ? 1 : strchr(")]", text[at]) ? -1 : 0;
                int score = at > start + room / 2 && text[at] == ' '
                                ? 2 * depth + (strchr(",+-|&?:=", text[at - 1]) ? 0 : 9)
                                : 1001;
                best = score <= best_score ? at : best;
                best_score = MIN(best_score, score);
            }
            if (!best)
                break;
            text_format(&out, "%.*s\n%*s", (int)(best - start), text + start, (int)MIN(indent, 40) + 8, "");
            start = best + 1;
        }
        text_format(&out, "%.*s\n", (int)(length - start), text + start);
    }
    return text_string(&out);
}
