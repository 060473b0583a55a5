#include "apply/apply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/signature/demangle.h"

enum { MOST_NEAREST_NAMES = 3, MOST_NAME_LETTERS = 100, SIGNAL_EXIT_CODES = 128 };

bool apply_find_cases(Arena *arena, const char *path, Strings *cases, Error *err) {
    const char *own = is_directory(path) ? path_join(arena, path, "case.yaml") : path;
    if (!is_directory(path) || file_exists(own)) {
        LIST_PUSH(arena, *cases, own);
        return true;
    }

    size_t count = cases->count;
    Strings entries = directory_entries(arena, path);
    LIST_EACH (entry, entries)
        if (file_exists(path_join(arena, *entry, "case.yaml")))
            LIST_PUSH(arena, *cases, path_join(arena, *entry, "case.yaml"));
    return cases->count > count || fail(err, STATUS_BAD_INPUT, "%s has no case.yaml, and no folder that has one", path);
}

bool apply_prepare_run(Arena *arena, PreparedReplacements replacements, const FusionSettings *fusion, WatchedRun *run,
                       Error *err) {
    if (replacements.count > MOST_REPLACEMENTS)
        return fail(err, STATUS_BAD_INPUT, "one run takes at most %d replacements", MOST_REPLACEMENTS);

    json_t *descriptions = json_keep(arena, json_array());
    bool interposes = fusion->is_on_driver;
    LIST_EACH (each, replacements) {
        json_array_append(descriptions, (*each)->description);
        interposes |= (*each)->replacement.original.kind->needs_interposer;
    }

    WatchSettings *settings = NEW(arena, WatchSettings);
    const char *directory = temporary_directory(arena, err);
    settings->mode = WATCH_APPLY;
    settings->fusion = *fusion;
    if (!directory ||
        !setting_copy(settings->directory, sizeof settings->directory, path_absolute(arena, directory), err))
        return false;
    if (!file_write_text(path_join(arena, directory, REPLACEMENTS_NAME), json_compact(arena, descriptions), err))
        return false;
    return watched_run_prepare(arena, settings, interposes, run, err);
}

static bool was_launched(const Ledger *ledger, const char *symbol) {
    for (uint32_t i = 0; i < ledger->kernel_count; i++)
        if (equal(tally_symbol(ledger, &ledger->kernels[i]), symbol))
            return ledger->kernels[i].launch_count > 0;
    return false;
}

/* The share of pairs of letters that two names have in common. */
static double likeness(const char *a, const char *b) {
    size_t shared_count = 0, length = strlen(a);
    for (size_t i = 0; i + 1 < length; i++)
        shared_count += memmem(b, strlen(b), a + i, 2) != NULL;
    return (double)shared_count / (double)(length + strlen(b) + 1);
}

static Strings nearest_kernels(Arena *arena, const Ledger *ledger, const char *name) {
    Strings nearest = {0};
    bool *is_taken = NEW_ARRAY(arena, bool, ledger->kernel_count + 1);
    while (nearest.count < MOST_NEAREST_NAMES) {
        uint32_t best = 0;
        double best_likeness = -1;
        for (uint32_t i = 0; i < ledger->kernel_count; i++) {
            const KernelTally *kernel = &ledger->kernels[i];
            double own = kernel->launch_count && !is_taken[i] ? likeness(name, tally_name(ledger, kernel)) : -1;
            if (own > best_likeness) {
                best = i;
                best_likeness = own;
            }
        }
        if (best_likeness < 0)
            break;

        is_taken[best] = true;
        LIST_PUSH(arena, nearest,
                  arena_format(arena, "%.*s", MOST_NAME_LETTERS, tally_name(ledger, &ledger->kernels[best])));
    }
    return nearest;
}

static const char *explain_absence(Arena *arena, const Replacement *replacement, const Ledger *ledger) {
    for (size_t i = 0; i < replacement->pattern_count; i++) {
        if (was_launched(ledger, replacement->pattern[i].symbol))
            continue;

        const char *name = name_demangle(arena, replacement->pattern[i].symbol).name;
        Strings nearest = nearest_kernels(arena, ledger, name);
        return arena_format(arena, "the application never launched %.*s%s%s", MOST_NAME_LETTERS, name,
                            nearest.count ? "; the nearest kernels that it did launch: " : ", nor any other kernel",
                            strings_join(arena, nearest, ", "));
    }

    if (replacement->pattern_count > 1)
        return "its launches never came in the captured order on one stream, with no other call between them";
    return "its kernel was launched only in ways that cannot be replaced";
}

/* The worst thing that there is to say, or NULL. */
static const char *find_problem(Arena *arena, const Replacement *replacement, const ReplacementTally *tally,
                                const Ledger *ledger, int exit_code) {
    if (tally->has_faulted)
        return arena_format(arena, "it faulted: %s", tally->check_failure);
    if (tally->may_have_faulted)
        return "a kernel faulted after it was launched, so it may be the cause; --compare runs the application without "
               "it";
    if (tally->is_unconfirmed && exit_code > SIGNAL_EXIT_CODES)
        return arena_format(arena, "the application ended by signal %d while it may have been running",
                            exit_code - SIGNAL_EXIT_CODES);
    if (tally->has_failed_recheck)
        return arena_format(arena,
                            "it differs from the original on later data, so some of its %" PRIu64
                            " runs may have given wrong results; the original ran from then on: %s",
                            tally->run_count, tally->check_failure);
    if (tally->has_failed_check)
        return arena_format(
            arena, "with other arguments than the captured ones it differs from the original, which ran instead: %s",
            tally->check_failure);
    if (tally->declined_count)
        return arena_format(arena, "the original ran instead, first because %s", tally->reason);

    if (tally->other_code_count)
        return arena_format(
            arena,
            "it was refused for %" PRIu64
            " launches of another build of the kernel, whose code's hash is not the captured one; capture that build",
            tally->other_code_count);
    if (!tally->run_count && !tally->check_count)
        return explain_absence(arena, replacement, ledger);
    return NULL;
}

json_t *apply_report(Arena *arena, PreparedReplacements replacements, const Ledger *ledger, int exit_code) {
    json_t *rows = json_array();
    for (size_t i = 0; i < replacements.count; i++) {
        const PreparedReplacement *prepared = replacements.items[i];
        const ReplacementTally *tally = &ledger->replacements[i];
        json_t *row =
            json_pack("{so sI sI sI sI so}", "case", json_text(prepared->name), "runs", (json_int_t)tally->run_count,
                      "checks", (json_int_t)tally->check_count, "declined", (json_int_t)tally->declined_count,
                      "other_code", (json_int_t)tally->other_code_count, "problem",
                      json_text(find_problem(arena, &prepared->replacement, tally, ledger, exit_code)));

        bool removes_all = !prepared->replacement.steps.count;
        double saved_ns = (prepared->original_ns - prepared->new_ns) * (double)tally->run_count;
        if (prepared->original_ns > 0 && (prepared->new_ns > 0 || removes_all))
            json_object_update_new(row, json_pack("{sf sf sf}", "original_ns", prepared->original_ns, "replacement_ns",
                                                  prepared->new_ns, "saved_ns", saved_ns));
        json_array_append_new(rows, row);
    }

    return json_keep(
        arena, json_pack("{si si so}", "lathe", APPLY_REPORT_FORMAT, "exit_code", exit_code, "replacements", rows));
}
