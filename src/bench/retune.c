/* Tunes a suite's kernel by handing its case to `lathe tune`, and keeps the winner. */
#include "base/process.h"
#include "base/scratch.h"
#include "bench/bench.h"

/* The tuner writes numbers as numbers, and a case holds text. */
static json_t *as_text(Arena *arena, json_t *best) {
    json_t *parameters = json_keep(arena, json_object()), *value;
    const char *name;
    json_object_foreach (best, name, value)
        json_object_set_new(parameters, name,
                            json_text(json_is_string(value) ? json_string_value(value) : json_compact(arena, value)));
    return parameters;
}

bool bench_tune(Arena *arena, const Bench *bench, const SuiteKernel *kernel, const Size *size, Strings tuner_flags,
                const char *tuned_path, Error *err) {
    const char *folder = temporary_directory(arena, err);
    if (!folder)
        return false;
    const char *case_file = path_join(arena, folder, "case.yaml"), *result_file = path_join(arena, folder, "best.json");
    TunedKey key = {kernel, &bench->device, size};
    BenchSettings untuned = bench->settings; /* an earlier winner would stand where the parameters' names must */
    untuned.tuned = NULL;
    Case subject = bench_case(arena, &untuned, untuned.data.items, key);
    Command tuner = {.inherit_streams = true};
    STRINGS_ADD(arena, &tuner.argv, install_path(arena, "bin/lathe"), "tune", case_file, "--json", result_file);
    strings_add_all(arena, &tuner.argv, tuner_flags);
    STRINGS_ADD(arena, &tuner.environment, arena_format(arena, "LATHE_DEVICE=%s", device_id(arena, &bench->device)));
    Outcome outcome;
    if (!case_write(arena, &subject, case_file, err) || !process_run(arena, &tuner, &outcome, err))
        return false;
    if (outcome.exit_code != STATUS_OK)
        return fail(err, (Status)MIN(outcome.exit_code, STATUS_LAUNCH_FAILED), "tuning %s at size %s failed",
                    kernel->name, size->label);
    const json_t *result = json_read_file(arena, result_file, err);
    return result && tuned_record(arena, tuned_path, key, as_text(arena, json_object_get(result, "best")), err);
}
