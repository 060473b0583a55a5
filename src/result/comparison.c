#include "result/comparison.h"

#include <math.h>

/* Where code and buffers happen to lie moves a time by about this much, and between processes by more. A difference
 * below it can be real in the samples and still say nothing about the kernels. */
#define LEAST_PAIRED_DIFFERENCE 0.005
#define LEAST_UNPAIRED_DIFFERENCE 0.01

static uint64_t total_buffer_bytes(const json_t *result) {
    uint64_t total_bytes = 0;
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(result, "arguments"), index, row)
        if (!equal(json_get_string(row, "role"), "scratch"))
            total_bytes += (uint64_t)json_get_integer(row, "bytes");
    return total_bytes;
}

static Strings differing_conditions(Arena *arena, const json_t *a, const json_t *b) {
    Strings warnings = {0};
    if (total_buffer_bytes(a) != total_buffer_bytes(b))
        LIST_PUSH(arena, warnings,
                  arena_format(arena, "the two differ in the size of their buffers: %s and %s",
                               format_bytes(arena, total_buffer_bytes(a)), format_bytes(arena, total_buffer_bytes(b))));

    static const struct {
        const char *group, *member;
    } conditions[] = {{"device", "name"}, {"time", "method"}, {"time", "cache"}};
    for (size_t i = 0; i < COUNT(conditions); i++) {
        const char *in_a = json_get_string(json_object_get(a, conditions[i].group), conditions[i].member);
        const char *in_b = json_get_string(json_object_get(b, conditions[i].group), conditions[i].member);
        if (in_a && in_b && !equal(in_a, in_b))
            LIST_PUSH(arena, warnings,
                      arena_format(arena, "the two differ in their %s %s: %s and %s", conditions[i].group,
                                   conditions[i].member, in_a, in_b));
    }
    return warnings;
}

Comparison compare_results(Arena *arena, const json_t *a, const json_t *b, bool paired) {
    Estimate ratio = samples_ratio(result_samples(arena, a), result_samples(arena, b), paired);
    bool excludes_equality = ratio.low > 1 || ratio.high < 1;
    double least_difference = paired ? LEAST_PAIRED_DIFFERENCE : LEAST_UNPAIRED_DIFFERENCE;

    return (Comparison){.ratio = ratio,
                        .is_significant = excludes_equality && fabs(log(ratio.value)) > least_difference,
                        .warnings = differing_conditions(arena, a, b)};
}

void comparison_describe(const Comparison *comparison, json_t *into) {
    Estimate ratio = comparison->ratio;
    json_t *high = isfinite(ratio.high) ? json_real(ratio.high) : json_null();
    const char *faster = NULL;
    if (comparison->is_significant)
        faster = ratio.value < 1 ? "b" : "a";

    json_object_update_new(into, json_pack("{sf s[fo] sb ss?}", "ratio", ratio.value, "interval", ratio.low, high,
                                           "significant", comparison->is_significant, "faster", faster));
}
