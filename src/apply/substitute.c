#include "apply/substitute.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "apply/trial_run.h"
#include "base/clock.h"

enum {
    FORM_SLOTS = 4096,
    MOST_FORMS = FORM_SLOTS / 2,
    MOST_INCONCLUSIVE = 8,
    LEAST_CHECKING_SECONDS = 20, /* beyond these, checks get a tenth of the application's time */
    /* A value that changes at every launch would be checked for ever. So one that lies between two that have passed is
     * trusted after this many passes in its family, and an integer only after this many in all. */
    FAMILY_PASSES = 2,
    INTEGER_PASSES = 64,
    /* A form that has passed is checked again on later data, after at least this many runs and a second, and for at
     * most one part in this many of the application's time. */
    RUNS_PER_RECHECK = 64,
    RECHECK_TIME_RATIO = 200,
};

static struct {
    Arena arena;
    Substitutes all;
    double start_seconds;
} loaded;

/* Where the table is full, an absent record is one that has failed. */
static FormRecord *find_form(Substitute *substitute, uint64_t key, bool adds) {
    static FormRecord absent;
    key |= 1;
    FormRecord *record = &substitute->forms[(key >> 1) % FORM_SLOTS];
    while (record->key && record->key != key)
        record = record == &substitute->forms[FORM_SLOTS - 1] ? substitute->forms : record + 1;
    if (record->key)
        return record;

    if (!adds || substitute->form_count == MOST_FORMS) {
        absent = (FormRecord){0};
        return &absent;
    }
    substitute->form_count++;
    record->key = key;
    return record;
}

static void note_verdict(Substitute *substitute, bool has_passed) {
    const Match *match = &substitute->match;
    uint64_t keys[] = {match->form, match->family};
    for (size_t i = 0; i < COUNT(keys); i++) {
        FormRecord *record = find_form(substitute, keys[i], true);
        record->pass_count += has_passed;
        record->has_failed |= !has_passed;
    }
    substitute->pass_count += has_passed;

    for (size_t i = 0; has_passed && i < substitute->replacement.covered.count; i++) {
        double value = match_covered_value(match, &substitute->replacement.covered.items[i]);
        ValueRange *range = &substitute->ranges[i];
        range->least = fmin(range->least, value);
        range->most = fmax(range->most, value);
    }
}

static bool load_one(Arena *arena, const json_t *description, Substitute *substitute, Error *err) {
    Replacement *replacement = &substitute->replacement;
    if (!replacement_read(arena, description, replacement, err))
        return false;

    substitute->kernels = NEW_ARRAY(arena, const KernelTally *, replacement->pattern_count);
    for (size_t i = 0; i < replacement->pattern_count; i++)
        substitute->kernels[i] = ledger_kernel(replacement->pattern[i].symbol);
    substitute->forms = NEW_ARRAY(arena, FormRecord, FORM_SLOTS);
    substitute->ranges = NEW_ARRAY(arena, ValueRange, replacement->covered.count + 1);
    for (size_t i = 0; i < replacement->covered.count; i++)
        substitute->ranges[i] = replacement->covered.items[i].range;
    match_init(arena, replacement, &substitute->match);

    /* The captured form was checked before the application started. */
    match_bind_captured(arena, &substitute->match);
    if (!replacement->is_part_of_step)
        note_verdict(substitute, true);
    return true;
}

static void load_all(void) {
    Arena *arena = &loaded.arena;
    Ledger *ledger = ledger_shared();
    loaded.start_seconds = clock_seconds();
    if (!ledger->settings.directory[0])
        return;

    Error err;
    json_t *descriptions = json_read_file(arena, path_join(arena, ledger->settings.directory, REPLACEMENTS_NAME), &err);
    if (!descriptions)
        ledger_note(NOTE_WARNING, "the replacements cannot be loaded: %s", err.message);

    size_t index;
    const json_t *description;
    json_array_foreach (descriptions, index, description) {
        Substitute *substitute = NEW(arena, Substitute);
        substitute->tally = &ledger->replacements[index];
        if (load_one(arena, description, substitute, &err))
            LIST_PUSH(arena, loaded.all, substitute);
        else
            ledger_note(NOTE_WARNING, "%s cannot be loaded: %s", json_get_string(description, "name"), err.message);
    }
}

const Substitutes *substitutes(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_all);
    return &loaded.all;
}

bool substitutes_want(AppKernel *kernel) {
    if (kernel->is_classified)
        return kernel->is_in_pattern;

    bool is_in_pattern = false;
    LIST_EACH (each, *substitutes())
        for (size_t i = 0; i < (*each)->replacement.pattern_count; i++)
            is_in_pattern |= (*each)->kernels[i] == kernel->tally;

    /* So that the report can name the kernels that did run. */
    kernel->tally->launch_count++;
    kernel->is_in_pattern = is_in_pattern;
    kernel->is_classified = true;
    return is_in_pattern;
}

const char *launch_code_hash(const AppLaunch *launch) {
    AppKernel *kernel = launch->kernel;
    if (kernel->code_hash)
        return kernel->code_hash;

    /* Reading a module takes milliseconds, and one may have dozens of a pattern's kernels. */
    static Map by_module;
    const char *module = arena_format(&loaded.arena, "%" PRIu64, kernel->module_serial);
    kernel->code_hash = kernel->module_serial ? map_get(&by_module, module) : NULL;
    if (kernel->code_hash)
        return kernel->code_hash;

    Arena scratch = {0};
    AppCode code = {0};
    Error err;
    kernel->code_hash = "";
    if (launch->queue.backend->describe_code(&scratch, launch, &code, &err))
        kernel->code_hash = hash_hex(&loaded.arena, code.hash);
    else
        ledger_note(NOTE_WARNING, "%.200s is not replaced: %s", tally_name(ledger_shared(), kernel->tally),
                    err.message);
    arena_free(&scratch);

    map_put(&loaded.arena, &by_module, module, (void *)kernel->code_hash);
    return kernel->code_hash;
}

size_t substitute_common_count(const Substitute *substitute, const AppLaunch *launches, size_t count) {
    const Replacement *replacement = &substitute->replacement;
    size_t common = 0;
    while (common < MIN(count, replacement->pattern_count)) {
        const AppLaunch *launch = &launches[common];
        if (launch->kernel->tally != substitute->kernels[common])
            break;
        if (!equal(launch_code_hash(launch), replacement->pattern[common].code_hash))
            break;
        common++;
    }
    return common;
}

void substitutes_note_other_code(const AppLaunch *launch) {
    LIST_EACH (each, loaded.all) {
        const Substitute *substitute = *each;
        for (size_t i = 0; i < substitute->replacement.pattern_count; i++)
            if (substitute->kernels[i] == launch->kernel->tally) {
                substitute->tally->other_code_count +=
                    !equal(launch_code_hash(launch), substitute->replacement.pattern[i].code_hash);
                break;
            }
    }
}

void substitute_note_declined(Substitute *substitute, const char *reason) {
    ReplacementTally *tally = substitute->tally;
    tally->declined_count++;
    if (*reason && !atomic_exchange(&tally->has_reason, true))
        snprintf(tally->reason, sizeof tally->reason, "%s", reason);
}

void tally_note_run(ReplacementTally *tally) {
    atomic_fetch_add_explicit(&tally->run_count, 1, memory_order_relaxed);
    atomic_store_explicit(&tally->is_unconfirmed, true, memory_order_relaxed);
}

void substitute_note_run(Substitute *substitute) {
    tally_note_run(substitute->tally);
    if (++substitute->run_count % RUNS_PER_RECHECK)
        return;

    double now_seconds = clock_seconds();
    if (!substitute->recheck_at_seconds)
        substitute->recheck_at_seconds = now_seconds + 1;
    substitute->is_recheck_due = now_seconds >= substitute->recheck_at_seconds;
}

static Decision decline(Substitute *substitute, const char *reason) {
    snprintf(substitute->match.reason, sizeof substitute->match.reason, "%s", reason);
    return DECISION_ORIGINAL;
}

static Instance *find_instance(const Substitute *substitute, const AppQueue *queue) {
    LIST_EACH (instance, substitute->instances)
        if (instance_serves(*instance, &substitute->match, queue))
            return *instance;
    return NULL;
}

static bool lies_between_passes(const Substitute *substitute) {
    const Replacement *replacement = &substitute->replacement;
    for (size_t i = 0; i < replacement->covered.count; i++) {
        const CoveredScalar *scalar = &replacement->covered.items[i];
        double value = match_covered_value(&substitute->match, scalar);
        if (!(value >= substitute->ranges[i].least && value <= substitute->ranges[i].most))
            return false;

        bool is_counter = !scalar->may_be_size && !scalar_is_float(scalar->value_type);
        if (is_counter && substitute->pass_count < INTEGER_PASSES)
            return false;
    }
    return !substitute->has_differed;
}

static Decision decide_by_form(Substitute *substitute) {
    const Match *match = &substitute->match;
    const FormRecord *form = find_form(substitute, match->form, false);
    if (form->pass_count)
        return DECISION_REPLACE;
    if (form->has_failed)
        return decline(substitute, "");

    const FormRecord *family = find_form(substitute, match->family, false);
    if (family->has_failed)
        return decline(substitute, "");
    if (family->pass_count >= FAMILY_PASSES && lies_between_passes(substitute))
        return DECISION_REPLACE;

    double allowed_seconds = LEAST_CHECKING_SECONDS + (clock_seconds() - loaded.start_seconds) / 10;
    if (substitute->form_count >= MOST_FORMS - 1 || substitute->checking_seconds > allowed_seconds)
        return decline(substitute, "its launches take too many forms to check them all");
    return DECISION_CHECK;
}

Decision substitute_decide(Substitute *substitute, const AppLaunch *launches, const AppQueue *queue) {
    Match *match = &substitute->match;
    match->explains = !substitute->tally->has_reason;
    match->reason[0] = '\0';
    if (substitute->is_withdrawn || !match_bind(match, launches))
        return DECISION_ORIGINAL;

    Instance *instance = find_instance(substitute, queue);
    if (!instance) {
        instance = instance_load(&loaded.arena, match, queue);
        LIST_PUSH(&loaded.arena, substitute->instances, instance);
    }
    if (!instance->is_loaded)
        return decline(substitute, instance->failure.message);

    Decision decision = decide_by_form(substitute);
    const char *obstacle = launches[substitute->replacement.pattern_count - 1].obstacle;
    if (decision == DECISION_CHECK && obstacle)
        return decline(substitute, obstacle);
    return decision;
}

bool substitute_writes_variables(const Substitute *substitute, const AppQueue *queue) {
    return find_instance(substitute, queue)->writes_variables;
}

static void note_failure(Substitute *substitute, const char *message) {
    ReplacementTally *tally = substitute->tally;
    if (!atomic_exchange(&tally->has_failed_check, true))
        snprintf(tally->check_failure, sizeof tally->check_failure, "%s", message);
}

static TrialVerdict run_trial(Substitute *substitute, size_t *launched_count, Error *err) {
    const Match *match = &substitute->match;
    double start_seconds = clock_seconds();

    /* A fault may end the process on the spot. */
    substitute->tally->is_unconfirmed = true;
    TrialVerdict verdict = trial_run(find_instance(substitute, &match->launches->queue), match, launched_count, err);
    substitute->tally->is_unconfirmed = false;

    double end_seconds = clock_seconds();
    substitute->checking_seconds += end_seconds - start_seconds;
    substitute->recheck_at_seconds = end_seconds + fmax(1, RECHECK_TIME_RATIO * (end_seconds - start_seconds));
    substitute->is_recheck_due = false;
    return verdict;
}

size_t substitute_recheck(Substitute *substitute) {
    ReplacementTally *tally = substitute->tally;
    size_t launched_count;
    Error err;
    TrialVerdict verdict = run_trial(substitute, &launched_count, &err);
    if (verdict == TRIAL_IMPOSSIBLE && !launched_count)
        return 0;
    if (verdict != TRIAL_DIFFERS && verdict != TRIAL_FAULTED) {
        tally->check_count++;
        return launched_count;
    }

    substitute->is_withdrawn = true;
    tally->has_faulted |= verdict == TRIAL_FAULTED;
    tally->has_failed_recheck = true;
    note_failure(substitute, err.message);
    substitute_note_declined(substitute, "");
    return launched_count;
}

size_t substitute_check(Substitute *substitute) {
    const Match *match = &substitute->match;
    ReplacementTally *tally = substitute->tally;
    size_t launched_count;
    Error err;
    TrialVerdict verdict = run_trial(substitute, &launched_count, &err);

    if (verdict == TRIAL_INCONCLUSIVE &&
        ++find_form(substitute, match->form, true)->inconclusive_count < MOST_INCONCLUSIVE) {
        tally->check_count++;
        return launched_count;
    }

    note_verdict(substitute, verdict == TRIAL_AGREES);
    if (verdict == TRIAL_AGREES) {
        tally->check_count++;
    } else if (verdict == TRIAL_DIFFERS || verdict == TRIAL_FAULTED) {
        tally->has_faulted |= substitute->is_withdrawn = verdict == TRIAL_FAULTED;
        substitute->has_differed = true;
        note_failure(substitute, err.message);
        substitute_note_declined(substitute, "");
    } else {
        error_context(&err, "it could not be checked with new arguments");
        substitute_note_declined(substitute, err.message);
    }
    return launched_count;
}

size_t substitute_replace(Substitute *substitute, const AppQueue *queue) {
    size_t queued_count;
    Error err;
    if (instance_queue_steps(find_instance(substitute, queue), &substitute->match, queue, NULL, &queued_count, &err))
        return substitute->replacement.pattern_count;

    substitute->is_withdrawn = true;
    if (!queued_count) {
        substitute_note_declined(substitute, err.message);
        return 0;
    }

    /* The original cannot take over from half a replacement. */
    substitute->tally->has_faulted = true;
    note_failure(substitute, err.message);
    return substitute->replacement.pattern_count;
}
