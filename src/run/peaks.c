/* A device's peak rates, from two cases of Lathe's own that run like any other. */
#include <string.h>

#include "base/cache.h"
#include "run/runner.h"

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
    if (!runner_device(runner, for_cuda_code, &device, err))
        return false;
    Arena arena = {0};
    Hash key = {0};
    Bytes kept;
    double peaks[2] = {0};
    hash_add_string(&key, arena_format(&arena, "%s %s %s %u", LATHE_VERSION, device.name, device.driver_version,
                                       device.multiprocessors));
    bool is_known = cache_load(&arena, "peaks", key, &kept) && kept.size_bytes == sizeof peaks;
    /* The peak is the device's, so it is measured in the language that its driver takes. */
    for_cuda_code = device.route == ROUTE_CUDA;
    bool ok = is_known || (measure(runner, for_cuda_code, "peak_bandwidth", "bytes_per_second", &peaks[0], err) &&
                           measure(runner, for_cuda_code, "peak_flops", "flops_per_second", &peaks[1], err));
    if (is_known)
        memcpy(peaks, kept.data, sizeof peaks);
    else if (ok)
        cache_store("peaks", key, peaks, sizeof peaks);
    *bytes_per_second = peaks[0];
    *flops_per_second = peaks[1];
    arena_free(&arena);
    return ok;
}
