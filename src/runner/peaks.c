#include "runner/peaks.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/cache.h"

enum { DOUBT_SECONDS = 5, FIRST_TRUST_SECONDS = 60, MOST_TRUST_SECONDS = 24 * 3600 };

/* No cache is larger, so buffers of this size need no measurement of their own. */
#define MOST_CACHE_BYTES ((double)(512 << 20))
#define LEAST_CACHE_ADVANTAGE 1.15

/* One run of a case of peak_cases/. */
typedef struct {
    const char *file;
    struct {
        const char *place, *value;
    } settings[3];
} Probe;

/* By the names that results give as `arithmetic`. */
static const struct {
    const char *name;
    Probe probe;
    bool needs_nvidia;
} arithmetic_probes[] = {
    {"FP32", {"arithmetic"}},
    {"FP64", {"arithmetic", {{"defines/REAL", "double"}}}},
    {"FP16", {"arithmetic", {{"defines/REAL", "unsigned"}, {"defines/LANES", "2"}}}, true},
    {"8-bit tensor", {"tensor", {{"defines/INPUT_BYTES", "1"}}}, true},
    {"FP16 tensor", {"tensor", {{"defines/INPUT_BYTES", "2"}}}, true},
    {"TF32 tensor", {"tensor", {{"defines/INPUT_BYTES", "4"}}}, true},
    {"FP64 tensor", {"tensor", {{"defines/INPUT_BYTES", "8"}}}, true},
};

typedef struct {
    Arena *arena;
    Runner *runner;
    DeviceInfo device;
} Prober;

bool peak_is_due(const Peak *peak, double seen_per_second, double now_seconds) {
    double age_seconds = now_seconds - peak->measured_at_seconds;
    if (seen_per_second > peak->per_second && age_seconds >= DOUBT_SECONDS)
        return true;
    return age_seconds < 0 || age_seconds >= peak->trusted_seconds;
}

void peak_add(Peak *peak, double per_second, double now_seconds) {
    bool is_beaten = per_second > 1.05 * peak->per_second;
    peak->trusted_seconds = is_beaten ? FIRST_TRUST_SECONDS : MIN(4 * peak->trusted_seconds, MOST_TRUST_SECONDS);
    peak->per_second = MAX(peak->per_second, per_second);
    peak->measured_at_seconds = now_seconds;
}

static const char *shipped(Arena *arena, const char *name, const char *extension) {
    return install_path(arena, arena_format(arena, "share/lathe/kernels/peaks/%s%s", name, extension));
}

/* The rate of the probe's best launch; 0 where the device does not meet its requirements. */
static bool run_probe(const Prober *prober, Arena *arena, const Probe *probe, double *per_second, Error *err) {
    Case subject = case_new(arena);
    if (!case_read(arena, &subject, shipped(arena, probe->file, ".yaml"), err))
        return false;

    /* The peak is the device's, so it is measured in the language that its driver takes. */
    bool in_cuda = device_capabilities(&prober->device)->has_nvidia_stack;
    if (!case_get(&subject, "source"))
        case_set(&subject, "source", shipped(arena, "peaks", in_cuda ? ".cu" : ".cl"));
    for (size_t i = 0; i < COUNT(probe->settings) && probe->settings[i].place; i++)
        case_set(&subject, probe->settings[i].place, probe->settings[i].value);

    const json_t *result = run_case(arena, prober->runner, &subject, NULL, NULL)->result;
    const json_t *time = json_object_get(result, "time");
    if (!time && !json_object_get(result, "unmet"))
        return fail(err, result_status(result), "measuring the device's peak: %s", result_problem(result));

    double at_median = json_get_number(time, "bytes_per_second") + json_get_number(time, "flops_per_second");
    *per_second = at_median * json_get_number(time, "median_ns") / MAX(json_get_number(time, "min_ns"), 1);
    return true;
}

/* The best of some probes, from the disk cache unless it is due. */
static bool kept_peak(const Prober *prober, const char *name, const Probe *probes, size_t count, double seen_per_second,
                      double *per_second, Error *err) {
    const DeviceInfo *device = &prober->device;
    Hash key = {0};
    hash_add_string(&key, arena_format(prober->arena, "%s %s %u %s", device->name, device->driver_version,
                                       device->multiprocessors, name));

    Peak peak = {0};
    Bytes kept;
    if (cache_load(prober->arena, "peaks", key, &kept) && kept.size_bytes == sizeof peak)
        memcpy(&peak, kept.data, sizeof peak);

    if (peak_is_due(&peak, seen_per_second, (double)time(NULL))) {
        double best = 0;
        for (size_t i = 0; i < count; i++) {
            Arena arena = {0};
            double measured = 0;
            bool ok = run_probe(prober, &arena, &probes[i], &measured, err);
            arena_free(&arena);
            if (!ok)
                return false;
            best = fmax(best, measured);
        }
        peak_add(&peak, best, (double)time(NULL));
        cache_store("peaks", key, &peak, sizeof peak);
    }

    *per_second = peak.per_second;
    return true;
}

/* Some devices are fastest when they only read, and others with reads and writes under way together. */
static bool bandwidth(const Prober *prober, double working_bytes, double seen_per_second, double *per_second,
                      Error *err) {
    const char *size = arena_format(prober->arena, "%.0f", working_bytes);
    const Probe probes[] = {
        {"bandwidth", {{"let/working_bytes", size}, {"kernel", "read_memory"}}},
        {"bandwidth", {{"let/working_bytes", size}, {"kernel", "update_memory"}, {"let/accesses", "3"}}},
    };
    return kept_peak(prober, size, probes, COUNT(probes), seen_per_second, per_second, err);
}

static double buffers_bytes(const json_t *result) {
    double total = 0;
    size_t index;
    const json_t *argument;
    json_array_foreach (json_object_get(result, "arguments"), index, argument)
        total += json_get_number(argument, "bytes");
    return total;
}

static bool add_bandwidth(const Prober *prober, const json_t *result, json_t *peak, Error *err) {
    const json_t *time = json_object_get(result, "time");
    double seen = json_get_number(time, "bytes_per_second"), held_bytes = buffers_bytes(result);
    bool is_warm = equal(json_get_string(time, "cache"), "warm");
    bool may_fit = held_bytes > 0 && held_bytes < MOST_CACHE_BYTES;

    double of_memory = 0, of_cache = 0;
    if (!bandwidth(prober, 0x1p40, may_fit ? 0 : seen, &of_memory, err))
        return false;

    /* Even a cold cache takes in writes, and serves what is read twice. */
    if (may_fit && (is_warm || seen > of_memory)) {
        double rounded_bytes = exp2(floor(log2(fmax(held_bytes, 128 << 10))));
        if (!bandwidth(prober, rounded_bytes, seen, &of_cache, err))
            return false;
    }

    bool is_cache = of_cache > LEAST_CACHE_ADVANTAGE * of_memory;
    json_object_update_new(peak, json_pack("{sf ss}", "bytes_per_second", fmax(of_memory, of_cache), "level",
                                           is_cache ? "cache" : "memory"));
    return true;
}

static bool add_arithmetic(const Prober *prober, const char *name, double seen_per_second, json_t *peak, Error *err) {
    bool has_nvidia = device_capabilities(&prober->device)->has_nvidia_stack;
    for (size_t i = 0; i < COUNT(arithmetic_probes); i++) {
        if (!equal(arithmetic_probes[i].name, name) || (arithmetic_probes[i].needs_nvidia && !has_nvidia))
            continue;

        double per_second = 0;
        if (!kept_peak(prober, name, &arithmetic_probes[i].probe, 1, seen_per_second, &per_second, err))
            return false;
        if (per_second > 0)
            json_object_update_new(peak, json_pack("{sf ss}", "flops_per_second", per_second, "arithmetic", name));
    }
    return true;
}

static bool add_peaks(const Prober *prober, json_t *result, Error *err) {
    const json_t *time = json_object_get(result, "time");
    json_t *peak = json_keep(prober->arena, json_object());
    const char *arithmetic = json_get_string(result, "arithmetic");

    if (!add_bandwidth(prober, result, peak, err))
        return false;
    if (!add_arithmetic(prober, arithmetic ? arithmetic : "FP32", json_get_number(time, "flops_per_second"), peak, err))
        return false;

    json_object_set(result, "peak", peak);
    return true;
}

bool runner_add_peaks(Runner *runner, json_t *result, Error *err) {
    if (!json_object_get(result, "time") || !json_object_get(result, "work"))
        return true;

    Arena arena = {0};
    Prober prober = {&arena, runner};
    bool is_opencl = equal(json_get_string(json_object_get(result, "device"), "route"), route_name(ROUTE_OPENCL));
    bool ok = runner_select_device(runner, is_opencl ? LANGUAGE_OPENCL : LANGUAGE_CUDA, &prober.device, err) &&
              add_peaks(&prober, result, err);
    arena_free(&arena);
    return ok;
}

json_t *runner_plain_peaks(Arena *arena, Runner *runner, Language language, Error *err) {
    Prober prober = {arena, runner};
    json_t *no_result = json_keep(arena, json_object());
    if (!runner_select_device(runner, language, &prober.device, err) || !add_peaks(&prober, no_result, err))
        return NULL;
    return json_object_get(no_result, "peak");
}
