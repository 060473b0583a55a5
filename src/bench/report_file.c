/* Reads a report back: from its JSON, or from a log of `gemm` or `reduce`. */
#include <string.h>

#include "base/file.h"
#include "bench/compat/ladder_log.h"

enum { MOST_REPORT_BYTES = 256 << 20 };

static bool check_report(const json_t *report, const char *path, Error *err) {
    if (json_get_integer(report, "lathe") > REPORT_FORMAT)
        return fail(err, STATUS_BAD_INPUT, "'%s' has format %lld, and this Lathe reads format %d", path,
                    json_get_integer(report, "lathe"), REPORT_FORMAT);
    if (!json_get_string(report, "suite") || !json_is_array(json_object_get(report, "sizes")))
        return fail(err, STATUS_BAD_INPUT, "'%s' is not a suite's result; `lathe bench --json` writes one", path);
    return true;
}

json_t *report_read(Arena *arena, const char *path, Error *err) {
    const char *text = file_read_text(arena, path, MOST_REPORT_BYTES, err);
    if (!text)
        return NULL;
    if (text[strspn(text, " \t\n")] != '{')
        return ladder_log_parse(arena, path, text, err);

    json_error_t problem;
    json_t *report = json_keep(arena, json_loads(text, 0, &problem));
    if (!report) {
        fail_at(err, STATUS_BAD_INPUT, (SourceLoc){path, problem.line}, "%s", problem.text);
        return NULL;
    }
    return check_report(report, path, err) ? report : NULL;
}
