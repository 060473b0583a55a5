/* --verify: compares the fused program with the original, and turns off the new kernels that are slower. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/emit/support/probe_calls.h"
#include "fuse/stages/trials.h"

enum { MOST_PROGRAM_BYTES = 256 << 20 };

static const double unrepeatable_tolerance = LATHE_UNORDERED_SHARE;

static bool are_close(Arena *arena, const char *a, const char *b) {
    Strings x = split(arena, a, ' '), y = split(arena, b, ' ');
    for (size_t i = 2; i < 4 && equal(x.items[0], y.items[0]); i++) {
        double expected = strtod(x.items[i], NULL), found = strtod(y.items[i], NULL);
        if (isfinite(expected) && fabs(found - expected) <= unrepeatable_tolerance * expected)
            return true;
    }
    return false;
}

/* `again` is a second run of the original, which shows what is not repeatable anyway. */
static bool compare_copies(Arena *arena, const ProgramRun *original, const ProgramRun *again, const ProgramRun *fused,
                           Text *report, Error *err) {
    size_t count = original->copies.count, loose = 0;
    double bytes = 0;

    if (fused->copies.count != count)
        return fail(err, STATUS_CHECK_FAILED,
                    "the fused program copies to the host %zu times, and the original %zu times", fused->copies.count,
                    count);

    for (size_t i = 0; i < count; i++) {
        const char *expected = original->copies.items[i], *found = fused->copies.items[i];
        bool is_repeatable = i < again->copies.count && equal(expected, again->copies.items[i]);
        bytes += strtod(expected, NULL);
        loose += !equal(expected, found);
        if (!equal(expected, found) && (is_repeatable || !are_close(arena, expected, found)))
            return fail(err, STATUS_CHECK_FAILED,
                        "the fused program's results differ, first in copy %zu of %zu to the host (%.0f bytes)", i + 1,
                        count, strtod(expected, NULL));
    }
    bool is_one = count - loose == 1;
    text_format(report, "%zu cop%s to the host (%s) %s bit for bit\n", count - loose, is_one ? "y" : "ies",
                format_bytes(arena, (uint64_t)bytes), is_one ? "agrees" : "agree");
    if (loose)
        text_format(report, "%zu more differ between runs of the original too, and agree in magnitude to %g\n", loose,
                    unrepeatable_tolerance);
    return true;
}

static bool compare_output(Arena *arena, const ProgramRun *original, const ProgramRun *again, const ProgramRun *fused,
                           Text *report, Error *err) {
    Strings expected = split(arena, original->outcome.output.data, '\n'),
            second = split(arena, again->outcome.output.data, '\n');
    Strings found = split(arena, fused->outcome.output.data, '\n');

    size_t compared = 0;
    for (size_t i = 0; i < MAX(expected.count, found.count); i++) {
        const char *line = i < expected.count ? expected.items[i] : "";
        const char *other = i < found.count ? found.items[i] : "";
        if (i < second.count && !equal(line, second.items[i]))
            continue;
        if (!equal(line, other))
            return fail(err, STATUS_CHECK_FAILED, "the fused program prints '%s' on line %zu, and the original '%s'",
                        other, i + 1, line);
        compared += *line != '\0';
    }
    if (compared)
        text_format(report, "the programs print the same, in %zu repeatable line%s\n", compared,
                    compared == 1 ? "" : "s");
    return true;
}

/* The numbers of the new kernels that are turned on. */
static bool find_switches(Arena *arena, Strings paths, bool has_passes, Strings *numbers, Error *err) {
    static const char prefix[] = "\n#define LATHE_FUSED_";
    LIST_EACH (path, paths) {
        const char *text = file_read_text(arena, *path, MOST_PROGRAM_BYTES, err);
        if (!text)
            return false;

        for (const char *at = strstr(text, prefix); at; at = strstr(at, prefix)) {
            at += strlen(prefix);
            size_t length = strspn(at, "0123456789");
            bool is_on = starts_with(at + length, " LATHE_WITH_PASSES") ? has_passes : !starts_with(at + length, " 0");
            if (is_on)
                STRINGS_ADD(arena, numbers, arena_copy(arena, at, length));
        }
    }
    return true;
}

/* Reports on what one new kernel's region wrote. If that was not all compared, adds the kernel to `unverified`. */
static bool judge_kernel(Arena *arena, const ProgramRun *trial, const char *number, Strings *unverified, Text *report,
                         Error *err) {
    Strings exact = {0}, close = {0}, missed = {0};
    LIST_EACH (check, trial->checks) {
        if (!strings_contain(check->kernels, number))
            continue;
        if (equal(check->verdict, "differs"))
            return fail(err, STATUS_CHECK_FAILED,
                        "the fused program's results differ: after fused_%s, '%s' does not hold what the original "
                        "launches write",
                        number, check->array);

        Strings *list = &missed;
        if (equal(check->verdict, "same"))
            list = &exact;
        else if (equal(check->verdict, "close"))
            list = &close;
        if (!strings_contain(*list, check->array))
            STRINGS_ADD(arena, list, check->array);
    }

    if (exact.count)
        text_format(report, "after fused_%s, these agree with the original launches bit for bit: %s\n", number,
                    strings_join(arena, exact, ", "));
    if (close.count)
        text_format(report, "after fused_%s, these sums by atomics agree to %g of their magnitude: %s\n", number,
                    unrepeatable_tolerance, strings_join(arena, close, ", "));

    if (missed.count)
        STRINGS_ADD(arena, unverified,
                    arena_format(arena, "fused_%s writes %s, which varies between runs or could not be saved", number,
                                 strings_join(arena, missed, ", ")));
    else if (!exact.count && !close.count)
        STRINGS_ADD(arena, unverified,
                    arena_format(arena,
                                 "fused_%s stored nothing in this run, outside of graphs; choose --args that reach it",
                                 number));
    return true;
}

static void report_fallback(const ProgramRun *fused, Text *report) {
    static const char prefix[] = "[UNFUSED] ";
    const char *line = strstr(fused->outcome.errors.data, prefix);
    if (line)
        text_format(report, "note: in this run %.*s\n", (int)(strcspn(line, "\n") - strlen(prefix)),
                    line + strlen(prefix));
}

/* What reaches the host shows faults in the new host code, which a comparison of the kernels alone would miss. */
static bool compare_ends(TrialSetup *setup, const char *original, const ProgramRun *first, const ProgramRun *fused,
                         Text *report, Error *err) {
    Arena *arena = setup->arena;
    bool is_same = equal(first->outcome.output.data, fused->outcome.output.data);
    if (first->copies.count)
        is_same = equal(strings_join(arena, first->copies, ","), strings_join(arena, fused->copies, ","));

    const ProgramRun *again = is_same ? first : trials_run(setup, original, "the original program", RUN_CHECKED, err);
    if (!again)
        return false;
    if (first->copies.count)
        return compare_copies(arena, first, again, fused, report, err);
    return compare_output(arena, first, again, fused, report, err);
}

static bool compare_programs(TrialSetup *setup, const ProgramBuild *original, const ProgramBuild *fused,
                             Strings *unverified, Text *report, Error *err) {
    Strings switches = {0};
    if (!find_switches(setup->arena, fused->paths, trials_use_nvcc(setup), &switches, err))
        return false;

    const ProgramRun *first = trials_run(setup, original->executable, "the original program", RUN_CHECKED, err);
    if (!trials_check_original(first, err))
        return false;
    const ProgramRun *result = trials_run(setup, fused->executable, "the fused program", RUN_CHECKED, err);
    if (!result)
        return false;
    if (result->outcome.exit_code)
        return fail(err, STATUS_CHECK_FAILED, "the fused program ended with status %d\n%s", result->outcome.exit_code,
                    end_of_output(result->outcome.errors));

    report_fallback(result, report);
    LIST_EACH (number, switches)
        if (!judge_kernel(setup->arena, result, *number, unverified, report, err))
            return false;
    if (unverified->count)
        strings_add_all(setup->arena, unverified, ledger_notes(setup->arena, result->ledger, NOTE_FAILED));
    if (!compare_ends(setup, original->executable, first, result, report, err))
        return false;

    if (!switches.count)
        text_add(report, "no new kernel is turned on, so there is none to compare\n");
    else if (!unverified->count)
        text_add(report, "verified, with -fmad=false\n");
    return true;
}

static bool turn_off(Arena *arena, Strings paths, int number, Error *err) {
    const char *line = arena_format(arena, "\n#define LATHE_FUSED_%d ", number);
    LIST_EACH (path, paths) {
        Bytes bytes;
        if (!file_read(arena, *path, MOST_PROGRAM_BYTES, &bytes, err))
            return false;
        const char *text = bytes.data, *at = strstr(text, line);
        if (!at)
            continue;

        const char *value = at + strlen(line), *rest = value + strcspn(value, " \r\n");
        if (!file_write_text(*path, arena_format(arena, "%.*s0%s", (int)(value - text), text, rest), err))
            return false;
    }
    return true;
}

/* Which product the compiler contracts into which sum is its own choice, and may be another in a new kernel. */
static bool check_contractions(TrialSetup *setup, const ProgramBuild *build, Strings *dropped, Text *report,
                               Error *err) {
    const ProgramRun *run = trials_run(setup, build->executable, "the fused program", RUN_CHECKED, err);
    if (!run)
        return false;

    LIST_EACH (check, run->checks)
        LIST_EACH (number, check->kernels) {
            if (!equal(check->verdict, "differs") || strings_contain(*dropped, *number))
                continue;

            STRINGS_ADD(setup->arena, dropped, *number);
            text_format(report, "fused_%s: without -fmad=false, '%s' gets other last bits: dropped\n", *number,
                        check->array);
            if (!turn_off(setup->arena, build->paths, (int)strtol(*number, NULL, 10), err))
                return false;
        }
    return true;
}

static bool try_usual_build(TrialSetup *setup, const ProgramBuild *build, Text *report, Error *err) {
    Arena *arena = setup->arena;
    Strings dropped = {0};
    if (!check_contractions(setup, build, &dropped, report, err))
        return false;

    const ProgramRun *raced = trials_run(setup, build->executable, "the fused program", RUN_RACED, err);
    if (!raced)
        return false;

    LIST_EACH (race, raced->races) {
        double new_ns = 1e9 * race->fused_seconds / race->count, old_ns = 1e9 * race->original_seconds / race->count;
        if (new_ns <= 0 || old_ns <= 0 || strings_contain(dropped, arena_format(arena, "%d", race->kernel)))
            continue;

        bool is_slower = new_ns > old_ns;
        text_format(report, "fused_%d: %s against %s on %s, %.2fx%s\n", race->kernel, format_duration(arena, new_ns),
                    format_duration(arena, old_ns), setup->device.name, old_ns / new_ns, is_slower ? ": dropped" : "");
        if (is_slower && !turn_off(arena, build->paths, race->kernel, err))
            return false;
    }
    return true;
}

bool fusion_verify(Arena *arena, const ProgramSpec *program, Strings new_paths, Text *report, Error *err) {
    TrialSetup setup;
    if (!trials_open(arena, program, &setup, err))
        return false;
    bool is_timed = setup.device.is_gpu;
    ProgramBuild builds[] = {{program->paths}, {new_paths}, {new_paths, .contracts = true}};
    if (!trials_build(&setup, builds, is_timed ? 3 : 2, err))
        return false;

    Strings unverified = {0};
    if (!compare_programs(&setup, &builds[0], &builds[1], &unverified, report, err))
        return false;

    if (!is_timed)
        text_add(report, "not timed: there is no GPU here, and times on the CPU say nothing of one\n");
    else if (!try_usual_build(&setup, &builds[2], report, err))
        return false;
    return !unverified.count || fail(err, STATUS_BAD_INPUT, "some new kernels could not be checked: %s",
                                     strings_join(arena, unverified, "; "));
}
