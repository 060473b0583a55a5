#include "plan/settings.h"

enum { DEFAULT_TIMEOUT_SECONDS = 30, DEFAULT_HOST_TIMEOUT_SECONDS = 600, MOST_REPEATS = 1000000 };

static bool read_cache(const Names *names, Settings *settings, Error *err) {
    const char *cache = case_text(names->subject, "cache");
    settings->states_cache = cache != NULL;
    if (!cache) {
        settings->is_cold = names->device->is_gpu && !names->options->warm_by_default;
        return true;
    }

    settings->is_cold = equal(cache, "cold");
    if (settings->is_cold || equal(cache, "warm"))
        return true;

    fail(err, STATUS_BAD_INPUT, "expected cold or warm, not '%s'", cache);
    return case_blame(names->subject, "cache", err);
}

static bool read_samples(Names *names, Settings *settings, Error *err) {
    if (!case_text(names->subject, "samples"))
        return true;

    uint64_t samples = 1;
    if (!names_count_at(names, "samples", &samples, err))
        return false;
    if (samples < 1 || samples > MOST_SAMPLES)
        return fail(err, STATUS_BAD_INPUT, "the count of launches must be from 1 to a million");

    settings->samples = samples;
    return true;
}

static bool read_repeat(Names *names, Settings *settings, Error *err) {
    const char *place = place_join(names->arena, names->scope, "repeat");
    settings->repeat = 1;
    if (!names_count_at(names, place, &settings->repeat, err))
        return false;
    if (settings->repeat >= 1 && settings->repeat <= MOST_REPEATS)
        return true;

    fail(err, STATUS_BAD_INPUT, "it must be from 1 to a million");
    return case_blame(names->subject, place, err);
}

/* A reference on the host is often far slower than the kernel. */
static double default_timeout_seconds(const Plan *plan) {
    if (plan->parent && plan->launches.count && plan->launches.items[0].host)
        return DEFAULT_HOST_TIMEOUT_SECONDS;
    return DEFAULT_TIMEOUT_SECONDS;
}

/* The case's limit also holds for a reference or checker that states none of its own. */
static bool read_timeout(Names *names, const char *scope, double *seconds, Error *err) {
    const char *place = place_join(names->arena, scope, "timeout");
    if (!case_text(names->subject, place))
        place = "timeout";
    return names_real_at(names, place, seconds, err);
}

bool read_settings(Plan *plan, Names *names, Error *err) {
    Settings *settings = &plan->settings;
    *settings = (Settings){.timeout_seconds = default_timeout_seconds(plan),
                           .flops = -1,
                           .bytes = -1,
                           .states_arch = case_text(names->subject, "arch") != NULL,
                           .is_capture = case_get(names->subject, "capture") != NULL};

    if (!read_repeat(names, settings, err) || !read_timeout(names, names->scope, &settings->timeout_seconds, err))
        return false;
    if (plan->role != PLAN_CASE)
        return true;

    if (!read_timeout(names, "reference", &settings->python_seconds, err))
        return false;
    if (!read_cache(names, settings, err) || !read_samples(names, settings, err))
        return false;
    return names_real_at(names, "work/flops", &settings->flops, err) &&
           names_real_at(names, "work/bytes", &settings->bytes, err);
}
