/* Every cell is followed by a comma, and the end of a row turns the last of them into a newline. */
#include "report/csv.h"

#include <math.h>
#include <string.h>

void csv_add_text(Text *csv, const char *text) {
    text = text ? text : "";
    bool is_quoted = strpbrk(text, ",\"\r\n") != NULL;
    text_add(csv, is_quoted ? "\"" : "");
    text_add(csv, *text && strchr("=+-@\t\r", *text) ? "'" : "");
    for (const char *at = text; *at; at++) {
        text_add_bytes(csv, at, 1);
        text_add(csv, *at == '"' ? "\"" : "");
    }
    text_add(csv, is_quoted ? "\"," : ",");
}

void csv_add_number(Text *csv, double value) {
    if (!isnan(value))
        text_format(csv, value == floor(value) && fabs(value) < 1e18 ? "%.0f" : "%.9g", value);
    text_add(csv, ",");
}

void csv_end_row(Text *csv) {
    csv->data[csv->length - 1] = '\n';
}
