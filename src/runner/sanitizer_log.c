#include "runner/sanitizer_log.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "result/result.h"

enum { MOST_FINDINGS = 10 };

/* One report of a tool's. */
typedef struct {
    const char *headline, *thread;
    LIST(SourceLoc) places;
} Report;

/* The tools have no codes, so their own words are all there is to go by. */
static FindingKind kind_of(const char *headline) {
    static const struct {
        const char *words;
        FindingKind kind;
    } kinds[] = {{"race", FINDING_RACE},
                 {"hazard", FINDING_RACE},
                 {"barrier", FINDING_BARRIER},
                 {"divergence", FINDING_BARRIER},
                 {"misaligned", FINDING_MISALIGNED},
                 {"unaligned", FINDING_MISALIGNED},
                 {" write", FINDING_OUT_OF_BOUNDS_WRITE},
                 {" atomic", FINDING_OUT_OF_BOUNDS_WRITE},
                 {" read", FINDING_OUT_OF_BOUNDS_READ},
                 {"out-of-bounds", FINDING_OUT_OF_BOUNDS}};

    for (size_t i = 0; i < COUNT(kinds); i++)
        if (strcasestr(headline, kinds[i].words))
            return kinds[i].kind;
    return FINDING_SANITIZER;
}

static const char *quoted_line(Arena *arena, SourceLoc place) {
    Error ignored; /* the message does without */
    const char *text = file_read_text(arena, place.file, 64 << 20, &ignored);
    for (int line = 1; text && line < place.line; line++)
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    return text ? trimmed(arena, text, MIN(strcspn(text, "\n"), 200)) : "";
}

/* A race is one finding, whichever of its two sides came first. */
static SourceLoc main_place(const Report *report, FindingKind kind) {
    SourceLoc chosen = report->places.count ? report->places.items[0] : (SourceLoc){0};
    LIST_EACH (place, report->places)
        if (kind == FINDING_RACE && place->line < chosen.line)
            chosen = *place;
    return chosen;
}

static const char *report_message(Arena *arena, const Report *report, SourceLoc loc) {
    Text message = {.arena = arena};
    if (loc.file)
        text_format(&message, "%s:%d: ", loc.file, loc.line);
    text_format(&message, "%c%s", tolower((unsigned char)report->headline[0]), report->headline + 1);
    if (report->thread)
        text_format(&message, ", %s", report->thread);

    Strings quoted = {0};
    LIST_EACH (place, report->places) {
        const char *line =
            arena_format(arena, "\n%s:%d: %s", path_name(place->file), place->line, quoted_line(arena, *place));
        if (!strings_contain(quoted, line))
            LIST_PUSH(arena, quoted, line);
    }
    text_add(&message, strings_join(arena, quoted, ""));
    return text_string(&message);
}

static void add_report(Arena *arena, const Report *report, json_t *result) {
    if (!report->headline)
        return;

    FindingKind kind = kind_of(report->headline);
    SourceLoc loc = main_place(report, kind);
    json_t *findings = json_ensure_array(result, "findings"), *known;
    size_t index;
    json_array_foreach (findings, index, known) {
        bool is_at_same_place =
            json_get_integer(known, "line") == loc.line && equal(json_get_string(known, "file"), loc.file);
        if (finding_is(known, kind) && is_at_same_place) {
            json_object_set_new(known, "count", json_integer(json_get_integer(known, "count") + 1));
            return;
        }
    }
    if (json_array_size(findings) >= MOST_FINDINGS)
        return;

    json_object_set_new(result, "status", json_string(status_name(STATUS_CHECK_FAILED)));
    json_array_append_new(findings,
                          json_pack("{ss sn ss so so si si}", "kind", finding_kind_name(kind), "argument", "severity",
                                    "error", "message", json_text(report_message(arena, report, loc)), "file",
                                    json_text(loc.file), "line", loc.line, "count", 1));
}

/* The tools name the copy of the case's paths that they were given; the user's own is easier to read. */
static SourceLoc place_in(Arena *arena, const char *file, const char *source, long line) {
    bool is_source = !file_exists(file) || same_file(file, source);
    return (SourceLoc){is_source ? source : path_relative(arena, file, "."), (int)line, 0};
}

/* A report is a line at the margin, then indented lines such as "At line 7 (column 3) of FILE:". */
void read_oclgrind_log(Arena *arena, const char *log, const char *source, json_t *result) {
    Strings lines = split(arena, log, '\n');
    Report report = {0};
    LIST_EACH (each, lines) {
        const char *line = *each, *at = strstr(line, "At line "), *of = at ? strstr(at, " of ") : NULL,
                   *entity = strstr(line, "Global(");

        if (isalpha((unsigned char)line[0]) && !starts_with(line, "Oclgrind:")) {
            add_report(arena, &report, result);
            const char *address = strstr(line, " address 0x");
            report = (Report){.headline = address ? arena_copy(arena, line, (size_t)(address - line)) : line};
            report.headline = replace_all(arena, replace_all(arena, report.headline, " at global", " in global"),
                                          " at local", " in shared (local)");
        } else if (of) {
            LIST_PUSH(arena, report.places,
                      place_in(arena, arena_copy(arena, of + 4, strlen(of + 4) - ends_with(of, ":")), source,
                               strtol(at + strlen("At line "), NULL, 10)));
        } else if (entity && !report.thread) {
            report.thread = arena_format(arena, "by thread %.*s", (int)strcspn(entity + 6, " "), entity + 6);
        }
    }
    add_report(arena, &report, result);
}

/* Every line starts with a rule. A report's first line follows it after one space, and places end "in FILE:LINE". */
void read_compute_sanitizer_log(Arena *arena, const char *log, const char *source, json_t *result) {
    static const char *const chatter[] = {"COMPUTE-SANITIZER", "SUMMARY",  "Target application",
                                          "Program hit",       "Warning:", "process didn't terminate"};
    Strings lines = split(arena, log, '\n');
    Report report = {0};
    LIST_EACH (each, lines) {
        const char *line = *each + strspn(*each, "="), *in = strstr(line, " in "), *colon = in ? strchr(in, ':') : NULL;

        if (line[0] == ' ' && isalpha((unsigned char)line[1])) {
            add_report(arena, &report, result);
            const char *start = line + 1 + (starts_with(line + 1, "Error: ") ? strlen("Error: ") : 0),
                       *end = strstr(start, " between ");
            report = (Report){.headline = end ? arena_copy(arena, start, (size_t)(end - start)) : start};
            for (size_t i = 0; i < COUNT(chatter); i++)
                report.headline = strstr(line, chatter[i]) ? NULL : report.headline;
        }

        if (colon && isdigit((unsigned char)colon[1]) && !strstr(line, "Frame:"))
            LIST_PUSH(arena, report.places,
                      place_in(arena, arena_copy(arena, in + 4, (size_t)(colon - in - 4)), source,
                               strtol(colon + 1, NULL, 10)));
        if (strstr(line, "by thread") && !report.thread)
            report.thread = strstr(line, "by thread");
        if (report.headline && strstr(line, "is misaligned"))
            report.headline = arena_format(arena, "%s (misaligned)", report.headline);
    }
    add_report(arena, &report, result);
}

/* "lathe: error: FILE:LINE:COLUMN: the kernel 'NAME' made an out-of-bounds access ... at ADDRESS, in THREAD" */
void read_translator_fault(Arena *arena, const char *errors, const char *source, json_t *result) {
    static const char *const landmarks[] = {"error: ", ": the kernel '", "' made a", " at 0x"};
    enum { START, KERNEL, MADE, ADDRESS };
    const char *found[COUNT(landmarks)];
    for (size_t i = 0; i < COUNT(landmarks); i++) {
        found[i] = strstr(i ? found[i - 1] : errors, landmarks[i]);
        if (!found[i])
            return;
    }

    const char *what = strchr(found[MADE] + strlen(landmarks[MADE]), ' ') + 1;
    const char *thread = strstr(found[ADDRESS], "in block");
    Report report = {.headline = arena_copy(arena, what, (size_t)(found[ADDRESS] - what))};
    if (thread)
        report.thread = arena_copy(arena, thread, strcspn(thread, "\n"));

    const char *place = found[START] + strlen(landmarks[START]);
    Strings parts = split(arena, arena_copy(arena, place, (size_t)MAX(found[KERNEL] - place, 0)), ':');
    if (parts.count > 1)
        LIST_PUSH(arena, report.places, place_in(arena, parts.items[0], source, strtol(parts.items[1], NULL, 10)));
    add_report(arena, &report, result);
}
