#include "capture/publish.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "capture/captured_case.h"
#include "capture/sequences.h"
#include "capture/trim/trim.h"
#include "capture/variants.h"

enum { MOST_FOLDER_LETTERS = 80 };

typedef LIST(const Candidate *) Candidates;

static bool is_sequence(const Candidate *candidate) {
    return candidate->kind != CANDIDATE_CHOSEN && candidate->kind != CANDIDATE_VARIANT;
}

static Candidates choose(Arena *arena, const Ledger *ledger) {
    Candidates chosen = {0};
    const Candidate *sequence = chosen_sequence(ledger);
    if (sequence)
        LIST_PUSH(arena, chosen, sequence);

    for (size_t i = 0; i < MIN(ledger->candidate_count, MOST_CANDIDATES); i++)
        if (ledger->candidates[i].kind == CANDIDATE_CHOSEN && ledger->candidates[i].epoch == ledger->epoch)
            LIST_PUSH(arena, chosen, &ledger->candidates[i]);

    for (uint32_t kernel = 0; kernel < ledger->kernel_count; kernel++) {
        const Candidate *variant = ledger->kernels[kernel].matches ? steady_variant(ledger, kernel) : NULL;
        if (variant)
            LIST_PUSH(arena, chosen, variant);
    }
    return chosen;
}

static const char *describe(Arena *arena, const Ledger *ledger, const Candidate *candidate) {
    switch (candidate->kind) {
    case CANDIDATE_CYCLE:
        return "the repeating sequence";
    case CANDIDATE_RANGE:
        return ledger->settings.range[0] ? arena_format(arena, "the range '%s'", ledger->settings.range)
                                         : "the profiled range";
    case CANDIDATE_GRAPH:
        return "the graph";
    default:
        return arena_format(arena, "launch %" PRIu64 " of %.200s", candidate->launch,
                            tally_name(ledger, &ledger->kernels[candidate->kernel]));
    }
}

static const char *folder_name(Arena *arena, const Ledger *ledger, const Candidate *candidate) {
    if (is_sequence(candidate))
        return "step";

    const char *whole = tally_name(ledger, &ledger->kernels[candidate->kernel]);
    char *name = arena_copy(arena, whole, strcspn(whole, "<("));
    if (strrchr(name, ':'))
        name = strrchr(name, ':') + 1;
    name[MIN(strlen(name), MOST_FOLDER_LETTERS)] = '\0';
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';

    const LaunchRange *ranges = ledger->settings.launches;
    const char *stem = *name ? name : "kernel";
    bool takes_one_each = ranges[0].first == ranges[0].last && !ranges[1].first;
    return takes_one_each ? stem : arena_format(arena, "%s.%" PRIu64, stem, candidate->launch);
}

/* Trimming leaves its notes, and the buffers that it replaced. */
static void remove_leftovers(Arena *arena, const CapturedCase *captured) {
    Map used = {0};
    LIST_EACH (buffer, captured->buffers) {
        map_put(arena, &used, buffer->before, &used);
        if (buffer->after)
            map_put(arena, &used, buffer->after, &used);
    }

    DIR *listing = opendir(captured->directory);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *name = entry->d_name;
        bool is_unused = has_extension(name, ".zst") && !map_get(&used, arena_format(arena, "file:%s", name));
        if (is_unused || name[0] == '.')
            unlink(path_join(arena, captured->directory, name));
    }
    closedir(listing);
}

static bool check_size(Arena *arena, const CapturedCase *captured, uint64_t most_bytes, Error *err) {
    uint64_t size_bytes = 0;
    LIST_EACH (buffer, captured->buffers)
        size_bytes += buffer->size_bytes;
    if (size_bytes <= most_bytes)
        return true;

    return fail(err, STATUS_BAD_INPUT, "it needs %s of memory, and the limit is %s; --max-size raises it",
                format_bytes(arena, size_bytes), format_bytes(arena, most_bytes));
}

/* The rename also claims the name, as it replaces no folder that holds anything. */
static const char *claim_folder(Arena *arena, const char *from, const char *wanted, Error *err) {
    const char *path = wanted;
    for (unsigned number = 2; rename(from, path); number++) {
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR) {
            fail_errno(err, "cannot make %s", path);
            return NULL;
        }
        path = arena_format(arena, "%s-%u", wanted, number);
    }
    return path;
}

static const char *summarize_sequence(Arena *arena, const Ledger *ledger, const Candidate *candidate,
                                      const CapturedCase *captured) {
    size_t launch_count = 0;
    LIST_EACH (step, captured->steps)
        launch_count += step->is_launch;

    Text text = {.arena = arena};
    text_format(&text, "%s, with %zu launch%s", describe(arena, ledger, candidate), launch_count,
                launch_count == 1 ? "" : "es");
    size_t transfer_count = captured->steps.count - launch_count;
    if (transfer_count)
        text_format(&text, " and %zu %s", transfer_count, transfer_count == 1 ? "copy or fill" : "copies or fills");
    if (candidate->kind == CANDIDATE_CYCLE)
        text_format(&text, "; it ran %" PRIu64 " times in a row", candidate->count / launch_count);
    return text_string(&text);
}

static bool explain_missing(const Ledger *ledger, const Candidate *candidate, Error *err) {
    if (candidate->failure_at)
        return fail(err, STATUS_BAD_INPUT, "%s", ledger->notes + candidate->failure_at);
    if (candidate->kind == CANDIDATE_CYCLE)
        return fail(err, STATUS_BAD_INPUT,
                    "its period of %u launches did not come round again once it had been seen twice; let the "
                    "application run longer, or name an NVTX range with --range",
                    candidate->period);
    return fail(err, STATUS_BAD_INPUT, "the application ended during it");
}

static bool publish(Arena *arena, const char *into, const Candidate *candidate, CaptureOutcome *outcome, Error *err) {
    const Ledger *ledger = outcome->ledger;
    if (!candidate->recording)
        return explain_missing(ledger, candidate, err);

    CapturedCase captured;
    const char *folder = recording_folder(arena, ledger, candidate->recording);
    if (!captured_case_read(arena, path_join(arena, folder, "case.yaml"), &captured, err) ||
        !check_size(arena, &captured, ledger->settings.most_bytes, err))
        return false;

    remove_leftovers(arena, &captured);
    const char *path = claim_folder(arena, folder, path_join(arena, into, folder_name(arena, ledger, candidate)), err);
    if (!path)
        return false;

    const char *what = is_sequence(candidate) ? summarize_sequence(arena, ledger, candidate, &captured)
                                              : tally_name(ledger, &ledger->kernels[candidate->kernel]);
    LIST_PUSH(arena, outcome->cases, (CapturedFolder){path_name(path), what, is_sequence(candidate)});

    Strings warnings = case_list(arena, &captured.subject, "capture/warnings");
    LIST_EACH (warning, warnings) {
        const char *line = arena_format(arena, "%.200s: %s", is_sequence(candidate) ? "the step" : what, *warning);
        if (!strings_contain(outcome->warnings, line))
            LIST_PUSH(arena, outcome->warnings, line);
    }
    return true;
}

void publish_cases(Arena *arena, const char *into, CaptureOutcome *outcome) {
    const Ledger *ledger = outcome->ledger;
    Candidates chosen = choose(arena, ledger);

    Strings folders = {0};
    LIST_EACH (candidate, chosen)
        if ((*candidate)->recording)
            LIST_PUSH(arena, folders, recording_folder(arena, ledger, (*candidate)->recording));
    trim_recordings(arena, folders);

    LIST_EACH (candidate, chosen) {
        Error why;
        if (!publish(arena, into, *candidate, outcome, &why))
            LIST_PUSH(arena, outcome->failures,
                      arena_format(arena, "%s is not captured: %s", describe(arena, ledger, *candidate), why.message));
    }
}
