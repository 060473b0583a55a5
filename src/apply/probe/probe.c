#include "apply/probe/probe.h"

#include <string.h>

#include "apply/probe/members.h"
#include "apply/probe/other_data.h"
#include "apply/probe/ranges.h"
#include "apply/probe/state.h"
#include "base/cache.h"
#include "base/process.h"

#define UNCOMPARED_FORMAT "it could not be compared with the original on other data: %s"

enum { LARGEST_CODE_BYTES = 1 << 30 };

typedef struct {
    Prober prober;
    StructArguments structs;
    OriginalVariables variables;
    Ladder *ladders;
    size_t data_count; /* of the kinds of data that the two have agreed on */
    size_t unanswered_count;
    const char *warning;
} Probes;

static const CodeReads **read_pattern_code(Arena *arena, const Replacement *replacement, Error *err) {
    const CodeReads **reads = NEW_ARRAY(arena, const CodeReads *, replacement->pattern_count);
    for (size_t i = 0; i < replacement->pattern_count; i++) {
        const CapturedStep *launch = &replacement->pattern[i];
        Bytes code;
        if (!has_extension(launch->source, ".ptx"))
            continue;
        if (!file_read(arena, launch->source, LARGEST_CODE_BYTES, &code, err))
            return NULL;
        reads[i] = code_reads(arena, code, launch->symbol);
    }
    return reads;
}

/* A word in a struct may be a stale copy of a pointer, which the original never follows. */
static const bool *find_pointers_in_use(const Probes *probes) {
    const Replacement *replacement = probes->prober.replacement;
    bool *is_in_use = NEW_ARRAY(probes->prober.arena, bool, replacement->pointers.count + 1);
    for (size_t i = 0; i < replacement->pointers.count; i++) {
        const PatternPointer *pointer = &replacement->pointers.items[i];
        is_in_use[i] = true;
        LIST_EACH (argument, probes->structs)
            if (argument->launch == pointer->launch && argument->index == pointer->argument)
                is_in_use[i] = argument->is_guarded[pointer->at_bytes];
    }
    return is_in_use;
}

static bool probe_on(Probes *probes, const Variation *data, Error *err) {
    Prober *prober = &probes->prober;
    if (!state_probe_variables(prober, &probes->variables, data, err))
        return false;

    members_probe(prober, probes->structs, data);
    ranges_probe(prober, probes->ladders, data);

    /* Each of these copies a buffer, so they are made only on the captured data and the first of the others. */
    return ++probes->data_count > 2 || state_probe_memory(prober, find_pointers_in_use(probes), data, err);
}

static bool on_other_data(void *context, const Variation *data, Agreement agreement, Error *err) {
    Probes *probes = context;
    if (agreement == AGREES)
        return data->is_only_compared || probe_on(probes, data, err);
    probes->unanswered_count += agreement != DIFFERS;
    if (agreement != DIFFERS || probes->prober.is_quick)
        return true;

    return fail(
        err, STATUS_CHECK_FAILED,
        "it agrees with the original on the captured data, but not on %s: %s\nIf the application never has such "
        "data, %s accepts it",
        data->data, probes->prober.difference, data->has_nans ? "--no-nans" : "--quick");
}

/* The pattern starts here from the memory of the whole step's start, on which it need not run at all. */
static bool probe_all(Probes *probes, Error *err) {
    Prober *prober = &probes->prober;
    Agreement agreement = variation_compare(prober, &prober->captured);
    if (agreement == DIFFERS && !prober->is_quick)
        return fail(err, STATUS_CHECK_FAILED, "its new steps differ from those that they stand for: %s",
                    prober->difference);
    if (agreement != AGREES) {
        prober->was_cut_short = true;
        probes->warning = arena_format(prober->arena, UNCOMPARED_FORMAT, prober->difference);
        members_guard_all(probes->structs);
        return state_refuse_unknown(&probes->variables, err);
    }

    if (!probe_on(probes, &prober->captured, err) || !visit_other_data(prober, on_other_data, probes, err))
        return false;
    if (probes->data_count == 1 && probes->unanswered_count)
        probes->warning = arena_format(prober->arena, UNCOMPARED_FORMAT, prober->difference);
    return true;
}

static Hash key_of_original(Arena *arena, const Prober *prober, const json_t *result) {
    Hash key = {0};
    hash_add_stamp(&key, install_path(arena, "bin/lathe"));
    hash_add_string(&key, json_compact(arena, prober->captured.original.settings));
    hash_add_string(&key, json_compact(arena, json_object_get(result, "device")));
    return key;
}

static Hash key_of_both(Arena *arena, const Prober *prober, const json_t *result) {
    Hash key = key_of_original(arena, prober, result);
    hash_add_string(&key, json_compact(arena, prober->captured.edited.settings));
    hash_add_string(&key, json_get_string(result, "code"));
    hash_add(&key, &prober->assumes_no_nans, sizeof(bool));
    return key;
}

/* The structs take most of the time. Unless one is passed on, their outcome holds for the next edit too, as long as
 * that compares in the same way. */
static Hash key_of_structs(Arena *arena, const Probes *probes, const json_t *result) {
    const Prober *prober = &probes->prober;
    bool is_any_passed_on = false;
    LIST_EACH (argument, probes->structs)
        is_any_passed_on |= argument->is_passed_on;

    Hash key = is_any_passed_on ? key_of_both(arena, prober, result) : key_of_original(arena, prober, result);
    LIST_EACH (pointer, prober->replacement->pointers) {
        const Comparison *way = &pointer->comparison;
        hash_add_string(&key, arena_format(arena, "%d %d %d %d %a %a", pointer->is_taken, way->is_ignored,
                                           way->has_type, (int)way->type, way->rtol, way->atol));
    }

    hash_add_string(
        &key, json_compact(arena,
                           json_keep(arena, json_pack("[O? O? b]", case_get(&prober->captured.edited, "max-mismatch"),
                                                      case_get(&prober->captured.edited, "check"), prober->is_quick))));
    return key;
}

static json_t *load_outcome(Arena *arena, const char *kind, Hash key) {
    Bytes cached;
    if (!cache_load(arena, kind, key, &cached))
        return NULL;
    return json_keep(arena, json_loadb(cached.data, cached.size_bytes, 0, NULL));
}

static void store_outcome(Arena *arena, const char *kind, Hash key, const json_t *outcome) {
    const char *text = json_compact(arena, outcome);
    cache_store(kind, key, text, strlen(text));
}

static json_t *describe_outcome(Probes *probes, json_t *has_data) {
    const Prober *prober = &probes->prober;
    json_t *probed = json_pack("{so so sO}", "structs", members_describe(prober, probes->structs), "ranges",
                               ranges_describe(prober, probes->ladders), "has_data", has_data);
    if (prober->was_cut_short && !probes->warning)
        probes->warning = "there was no time to compare it with the original on all other values";
    if (probes->warning)
        json_object_set_new(probed, "warning", json_text(probes->warning));
    return json_keep(prober->arena, probed);
}

json_t *probe_replacement(Arena *arena, Runner *runner, const ProbeSubject *subject, Error *err) {
    Probes probes = {0};
    Prober *prober = &probes.prober;
    prober_open(arena, runner, subject, prober);

    Hash key = key_of_both(arena, prober, subject->result);
    json_t *probed = load_outcome(arena, "probes", key);
    if (probed)
        return probed;

    const CodeReads **reads = read_pattern_code(arena, subject->replacement, err);
    if (!reads || !state_find_variables(prober, reads, &probes.variables, err))
        return NULL;
    probes.structs = members_find(prober, reads);
    probes.ladders = ranges_begin(prober);

    Hash structs_key = key_of_structs(arena, &probes, subject->result);
    const json_t *known_structs = load_outcome(arena, "structs", structs_key);
    if (known_structs)
        members_adopt(probes.structs, known_structs);

    json_t *has_data = find_pointers_to_data(prober, err);
    if (!has_data || !probe_all(&probes, err))
        return NULL;

    probed = describe_outcome(&probes, has_data);
    if (!prober->was_cut_short) {
        store_outcome(arena, "probes", key, probed);
        store_outcome(arena, "structs", structs_key, json_object_get(probed, "structs"));
    }
    return probed;
}
