/* Every cell is followed by a comma, and the end of a row turns the last of them into a newline. */
#include "report/csv.h"

#include <math.h>
#include <string.h>

void csv_add_text(Text *csv, const char *text) {
    if (!text)
        text = "";
    const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
    bool looks_like_formula = *text && strchr("=+-@\t\r", *text);

    text_add(csv, quote);
    if (looks_like_formula)
        text_add(csv, "'");
    text_add(csv, replace_all(csv->arena, text, "\"", "\"\""));
    text_format(csv, "%s,", quote);
}

void csv_add_number(Text *csv, double value) {
    bool is_whole = value == floor(value) && fabs(value) < 1e18;
    if (!isnan(value))
        text_format(csv, is_whole ? "%.0f" : "%.9g", value);
    text_add(csv, ",");
}

void csv_end_row(Text *csv) {
    csv->data[csv->length - 1] = '\n';
}
