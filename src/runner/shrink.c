#include "runner/shrink.h"

#include <inttypes.h>
#include <string.h>

#include "base/cache.h"
#include "base/clock.h"
#include "base/expr.h"

#define SEARCH_SECONDS 1.0
#define ATTEMPT_TIMEOUT_SECONDS "5"

typedef struct {
    Arena *arena;
    Runner *runner;
    const TrialOptions *options;
    const json_t *finding; /* the failure to keep */
    uint64_t block_width;
    Case smallest;
    json_t *sizes; /* those that have shrunk */
    double end_seconds;
} Search;

static const json_t *first_error(const json_t *result) {
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        if (equal(json_get_string(finding, "severity"), "error"))
            return finding;
    return NULL;
}

static bool fails_alike(const Search *search, const Case *candidate) {
    Arena arena = {0};
    Case attempt = case_copy(&arena, candidate);
    case_set(&attempt, "check-budget", "0");
    case_set(&attempt, "timeout", ATTEMPT_TIMEOUT_SECONDS);

    Trial *trial = trial_prepare(&arena, search->runner, &attempt, search->options);
    trial_check(trial, NULL);

    const json_t *finding = result_status(trial->result) == STATUS_CHECK_FAILED ? first_error(trial->result) : NULL;
    bool is_alike = finding && equal(json_get_string(finding, "kind"), json_get_string(search->finding, "kind")) &&
                    equal(json_get_string(finding, "argument"), json_get_string(search->finding, "argument"));
    arena_free(&arena);
    return is_alike;
}

/* Whether a generated buffer's shape mentions the name, directly or through other names. */
static bool decides_a_size(Search *search, const char *name, unsigned depth) {
    static const char *const maps[] = {"args", "let"};
    const char *other;
    json_t *value;
    for (size_t i = 0; i < COUNT(maps) && depth < 4; i++)
        json_object_foreach (case_get(&search->smallest, maps[i]), other, value) {
            const char *text = json_string_value(value), *colon = strchr(text, ':');
            if (colon && find_word(arena_copy(search->arena, colon + 1, strcspn(colon + 1, ":")), name))
                return true;
            if (!colon && !equal(other, name) && find_word(text, name) && decides_a_size(search, other, depth + 1))
                return true;
        }
    return false;
}

/* A right kernel may need its size to be a multiple of a tile. So a size only loses multiples of a warp, or of a larger
 * power of two that divides it, and what fails at the new size is likely to be the same fault. */
static uint64_t step_for(const Search *search, uint64_t size) {
    uint64_t step = 32;
    while (size % (2 * step) == 0 && step < 4 * search->block_width)
        step *= 2;
    return step;
}

static void shrink_size(Search *search, const char *map, const char *name, uint64_t size) {
    uint64_t step = step_for(search, size), rest = size % step;
    uint64_t failing_steps = size / step, passing_steps = 0;

    /* The least size first, since most faults show there; then by halves. */
    for (uint64_t steps = 1; steps < failing_steps && steps > passing_steps && clock_seconds() < search->end_seconds;
         steps = (passing_steps + failing_steps) / 2) {
        uint64_t smaller = rest + steps * step;
        Case candidate = case_copy(search->arena, &search->smallest);
        case_set_entry(&candidate, map, name, arena_format(search->arena, "%" PRIu64, smaller));
        if (!fails_alike(search, &candidate)) {
            passing_steps = steps;
            continue;
        }

        failing_steps = steps;
        search->smallest = candidate;
        json_object_set_new(search->sizes, name, json_integer((json_int_t)smaller));
    }
}

static void shrink_sizes(Search *search, const Case *subject) {
    static const char *const maps[] = {"args", "let"};
    const char *name;
    json_t *value;
    for (size_t i = 0; i < COUNT(maps); i++)
        json_object_foreach (case_get(subject, maps[i]), name, value) {
            uint64_t size;
            Error ignored; /* it is no constant */
            if (expr_count(json_string_value(value), NULL, &size, &ignored) && decides_a_size(search, name, 0))
                shrink_size(search, maps[i], name, size);
        }
}

/* Named by its contents, so that a failure which repeats leaves one file. */
static const char *save_case(Arena *arena, const Case *failing) {
    const char *text = document_format(arena, case_export(arena, failing, NULL));
    Hash hash = {0};
    hash_add_string(&hash, text);

    const char *folder = path_join(arena, cache_directory(arena), "failures");
    const char *path = arena_format(arena, "%s/%.12s.yaml", folder, hash_hex(arena, hash));
    Error ignored; /* the failure itself is what the user needs to see */
    return make_directories(folder, &ignored) && file_write_text(path, text, &ignored) ? path : NULL;
}

void save_smallest_failure(Runner *runner, const Case *subject, const TrialOptions *options, json_t *result) {
    const json_t *finding = first_error(result);
    if (result_status(result) != STATUS_CHECK_FAILED || !finding || finding_is(finding, FINDING_VACUOUS))
        return;

    Arena arena = {0};
    const json_t *block = json_object_get(json_array_get(json_object_get(result, "launches"), 0), "block");
    Search search = {.arena = &arena,
                     .runner = runner,
                     .options = options,
                     .finding = finding,
                     .block_width = block ? (uint64_t)json_integer_value(json_array_get(block, 0)) : 256,
                     .smallest = case_copy(&arena, subject),
                     .sizes = json_keep(&arena, json_object()),
                     .end_seconds = clock_seconds() + SEARCH_SECONDS};
    case_set(&search.smallest, "output", NULL);
    if (json_get_string(finding, "draw"))
        case_set(&search.smallest, "draw", json_get_string(finding, "draw"));

    if (runner)
        shrink_sizes(&search, subject);
    const char *path = save_case(&arena, &search.smallest);
    if (path)
        json_object_set_new(result, "smallest_failure",
                            json_pack("{so sO}", "case", json_text(path), "sizes", search.sizes));
    arena_free(&arena);
}
