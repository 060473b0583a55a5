/* From the settings of a bench to the case of one kernel, and to a line of progress. */
#include <stdarg.h>

#include "bench/bench.h"
#include "case/parameter.h"

void bench_tell(const BenchSettings *settings, const char *format, ...) {
    char activity[120];
    va_list args;
    va_start(args, format);
    vsnprintf(activity, sizeof activity, format, args);
    va_end(args);

    if (settings->show_progress)
        settings->show_progress(activity);
}

Case bench_case(Arena *arena, const BenchSettings *settings, const DataSet *data, TunedKey key) {
    Case subject = suite_case(arena, settings->suite, key.kernel, data, key.size);
    json_t *tuned = tuned_find(settings->tuned, key), *value;
    const char *name;
    json_object_foreach (tuned, name, value)
        case_set_parameter(arena, &subject, name, json_string_value(value));
    if (key.kernel->default_when && !settings->kernels_are_named)
        case_append(&subject, "require", key.kernel->default_when);

    json_object_foreach (case_get(&settings->overrides, "defines"), name, value)
        case_define(&subject, name, json_string_value(value));
    json_object_foreach (case_get(&settings->overrides, "let"), name, value)
        case_override(&subject, name, json_string_value(value));
    json_object_foreach (settings->overrides.settings, name, value)
        if (json_is_string(value))
            case_set(&subject, name, json_string_value(value));
    return subject;
}

Case bench_case_to_tune(Arena *arena, const Bench *bench, TunedKey key) {
    BenchSettings untuned = bench->settings; /* an earlier winner would stand where the parameters' names must */
    untuned.tuned = NULL;
    return bench_case(arena, &untuned, untuned.data.items, key);
}
