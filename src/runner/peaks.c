/* A device's peak rates, from two cases of Lathe's own that run like any other. */
#include "runner/peaks.h"

#include <string.h>
#include <time.h>

#include "base/cache.h"
#include "runner/runner.h"

enum { FIRST_TRUST_SECONDS = 60, MOST_TRUST_SECONDS = 24 * 3600 };

bool peaks_are_due(const Peaks *peaks, double now_seconds) {
    double age_seconds = now_seconds - peaks->measured_at_seconds;
    return age_seconds < 0 || age_seconds >= peaks->trusted_seconds;
}

void peaks_add(Peaks *peaks, double bytes_per_second, double flops_per_second, double now_seconds) {
    bool is_beaten =
        bytes_per_second > 1.05 * peaks->bytes_per_second || flops_per_second > 1.05 * peaks->flops_per_second;
    *peaks =
        (Peaks){MAX(peaks->bytes_per_second, bytes_per_second), MAX(peaks->flops_per_second, flops_per_second),
                now_seconds, is_beaten ? FIRST_TRUST_SECONDS : MIN(4 * peaks->trusted_seconds, MOST_TRUST_SECONDS)};
}

static bool measure(Runner *runner, bool for_cuda_code, const char *name, const char *rate, double *peak, Error *err) {
    Arena arena = {0};
    Case subject = case_new(&arena);
    bool ok = case_read(&arena, &subject,
                        install_path(&arena, arena_format(&arena, "share/lathe/kernels/%s.yaml", name)), err);
    if (ok) {
        case_set(&subject, "source",
                 install_path(&arena, for_cuda_code ? "share/lathe/kernels/peaks.cu" : "share/lathe/kernels/peaks.cl"));
        const json_t *result = run_case(&arena, runner, &subject, NULL, NULL)->result;
        const json_t *time = json_object_get(result, "time");
        ok = time || fail(err, result_status(result), "measuring the device's peak: %s", result_problem(result));
        *peak = ok ? json_get_number(time, rate) * json_get_number(time, "median_ns") /
                         MAX(json_get_number(time, "min_ns"), 1)
                   : 0;
    }
    arena_free(&arena);
    return ok;
}

bool runner_peaks(Runner *runner, bool for_cuda_code, double *bytes_per_second, double *flops_per_second, Error *err) {
    DeviceInfo device;
    if (!runner_select_device(runner, for_cuda_code ? LANGUAGE_CUDA : LANGUAGE_OPENCL, &device, err))
        return false;
    Arena arena = {0};
    Hash key = {0};
    Bytes kept;
    Peaks peaks = {0};
    hash_add_string(&key, arena_format(&arena, "%s %s %u", device.name, device.driver_version, device.multiprocessors));
    if (cache_load(&arena, "peaks", key, &kept) && kept.size_bytes == sizeof peaks)
        memcpy(&peaks, kept.data, sizeof peaks);
    arena_free(&arena);
    double now_seconds = (double)time(NULL);
    if (peaks_are_due(&peaks, now_seconds)) {
        /* The peak is the device's, so it is measured in the language that its driver takes. */
        bool in_cuda = device.route == ROUTE_CUDA;
        if (measure(runner, in_cuda, "peak_bandwidth", "bytes_per_second", bytes_per_second, err) &&
            measure(runner, in_cuda, "peak_flops", "flops_per_second", flops_per_second, err)) {
            peaks_add(&peaks, *bytes_per_second, *flops_per_second, now_seconds);
            cache_store("peaks", key, &peaks, sizeof peaks);
        }
    }
    *bytes_per_second = peaks.bytes_per_second;
    *flops_per_second = peaks.flops_per_second;
    return peaks.trusted_seconds > 0;
}
