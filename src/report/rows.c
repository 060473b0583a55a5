#include "report/rows.h"

enum { LABEL_WIDTH = 8 };

void start_row(Text *text, const char *label) {
    text_format(text, "  %-*s ", LABEL_WIDTH, label);
}

const char *format_axes(Arena *arena, const json_t *axes, const char *separator, bool drops_ones) {
    size_t count = json_array_size(axes);
    while (drops_ones && count > 1 && json_integer_value(json_array_get(axes, count - 1)) == 1)
        count--;

    Text text = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        text_format(&text, "%s%lld", i ? separator : "", json_integer_value(json_array_get(axes, i)));
    return text_string(&text);
}

const char *styled(Arena *arena, bool colour, const char *style, const char *text) {
    return colour ? arena_format(arena, "\033[%sm%s\033[0m", style, text) : text;
}
