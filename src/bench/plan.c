/* All that comes before the first launch: the device, and the sizes that fit it. */
#include "bench/bench.h"
#include "result/result.h"
#include "runner/peaks.h"

static void close_runner(void *runner) {
    runner_close(runner);
}

static bool is_cuda_suite(const Bench *bench) {
    return case_language(&bench->settings.kernels.items[bench->settings.kernels.count - 1]->keys) == LANGUAGE_CUDA;
}

bool bench_open(Arena *arena, const BenchSettings *settings, Bench *bench, Error *err) {
    *bench = (Bench){*settings, arena, runner_open(&settings->runner, err)};
    if (!bench->runner)
        return false;
    arena_defer(arena, close_runner, bench->runner);
    if (!runner_select_device(bench->runner, is_cuda_suite(bench) ? LANGUAGE_CUDA : LANGUAGE_OPENCL, &bench->device,
                              err))
        return false;

    const Suite *suite = settings->suite;
    if (!settings->sizes.count)
        bench->settings.sizes = bench->device.is_gpu ? suite->gpu_sizes : suite->cpu_sizes;
    bench->report = json_keep(
        arena, json_pack("{si ss ss ss? sn so ss ss? s[]}", "lathe", REPORT_FORMAT, "status", status_name(STATUS_OK),
                         "suite", suite->name, "description", suite->description, "device", "dimensions",
                         json_strings(suite->dimensions), "rate", suite->counts_bytes ? "bytes" : "flops", "baseline",
                         suite->baseline ? suite->baseline->name : NULL, "sizes"));
    result_set_device(bench->report, &bench->device);
    return true;
}

void bench_measure_peaks(Bench *bench) {
    bench_tell(&bench->settings, "measuring the device's peaks");

    Arena arena = {0};
    Error unmeasured; /* the report then has no shares of the peak, and kernels may still run */
    Language language = is_cuda_suite(bench) ? LANGUAGE_CUDA : LANGUAGE_OPENCL;
    json_t *peaks = runner_plain_peaks(&arena, bench->runner, language, &unmeasured);
    if (peaks)
        json_object_set(bench->report, "peak", peaks);
    arena_free(&arena);
}

/* The kernels are on the device together, where they share the buffers that have one name. Each also keeps a
 * copy of its outputs, to compare its later launches with. */
static bool check_memory(Arena *arena, const Bench *bench, const json_t *buffers, double copies_bytes, Error *err) {
    const DeviceInfo *device = &bench->device;
    const char *name;
    json_t *bytes;
    double total = 0;
    json_object_foreach ((json_t *)buffers, name, bytes) {
        uint64_t size_bytes = (uint64_t)json_number_value(bytes);
        total += (double)size_bytes;
        if (device->max_allocation_bytes && size_bytes > device->max_allocation_bytes)
            return fail(err, STATUS_BAD_INPUT, "'%s' takes %s, and a buffer on %s holds at most %s", name,
                        format_bytes(arena, size_bytes), device->name,
                        format_bytes(arena, device->max_allocation_bytes));
    }

    if (total > (double)device->memory_bytes)
        return fail(err, STATUS_BAD_INPUT, "the buffers take %s, and %s has %s",
                    format_bytes(arena, (uint64_t)MIN(total, 1e19)), device->name,
                    format_bytes(arena, device->memory_bytes));
    if (total + copies_bytes > (double)device->memory_bytes)
        return fail(err, STATUS_BAD_INPUT,
                    "the buffers take %s and the checks' copies of the outputs %s, and %s has %s; fewer kernels need "
                    "fewer copies",
                    format_bytes(arena, (uint64_t)total), format_bytes(arena, (uint64_t)copies_bytes), device->name,
                    format_bytes(arena, device->memory_bytes));
    return true;
}

/* Notes the largest size of each buffer, by its name. Returns the total size of this kernel's outputs. */
static double note_buffers(const json_t *result, json_t *buffers) {
    double outputs_bytes = 0;
    const json_t *argument;
    size_t index;
    json_array_foreach (json_object_get(result, "arguments"), index, argument) {
        const char *name = json_get_string(argument, "name"), *role = json_get_string(argument, "role");
        double size_bytes = json_get_number(argument, "bytes");

        if (name && size_bytes > json_get_number(buffers, name))
            json_object_set_new(buffers, name, json_real(size_bytes));
        if (equal(role, "out") || equal(role, "in-out"))
            outputs_bytes += size_bytes;
    }
    return outputs_bytes;
}

/* A size that only some kernels refuse is their failure. One that all refuse is bad input. */
static bool check_size(Arena *arena, const Bench *bench, const Size *size, Error *err) {
    const BenchSettings *settings = &bench->settings;
    json_t *buffers = json_keep(arena, json_object());
    const char *refusal = NULL;
    bool is_accepted = false;
    double copies_bytes = 0;

    LIST_EACH (kernel, settings->kernels) {
        Case subject = bench_case(arena, settings, settings->data.items, (TunedKey){*kernel, &bench->device, size});
        const json_t *result =
            trial_prepare(arena, bench->runner, &subject, &(TrialOptions){.plan_only = true})->result;
        is_accepted |= result_status(result) == STATUS_OK;
        if (!refusal && result_status(result) == STATUS_BAD_INPUT && !json_get_string(result, "unmet"))
            refusal = result_problem(result);

        double outputs_bytes = note_buffers(result, buffers);
        copies_bytes = settings->check_only ? MAX(copies_bytes, 2 * outputs_bytes) : copies_bytes + outputs_bytes;
    }

    if (refusal && !is_accepted)
        return fail(err, STATUS_BAD_INPUT, "%s", refusal);
    return check_memory(arena, bench, buffers, settings->runner.in_process ? 0 : copies_bytes, err);
}

bool bench_plan(Bench *bench, bool sizes_are_defaults, Error *err) {
    Arena arena = {0};
    Error later; /* it comes again when that kernel is prepared, and is reported beside the others' figures */
    bench_compile(&bench->settings, &bench->device, &later);

    Sizes fitting = {0};
    LIST_EACH (size, bench->settings.sizes) {
        Error refusal;
        bench_tell(&bench->settings, "planning size %s", size->label);
        bool fits = check_size(&arena, bench, size, &refusal);
        arena_free(&arena);
        if (fits) {
            LIST_PUSH(bench->arena, fitting, *size);
            continue;
        }

        error_context(&refusal, "cannot run size %s", size->label);
        if (!sizes_are_defaults || !fitting.count) {
            *err = refusal;
            return false;
        }
        json_array_append_new(json_ensure_array(bench->report, "left_out"), json_text(refusal.message));
    }
    bench->settings.sizes = fitting;

    /* A suite's own sizes for a CPU are small enough for several workers to hold at once. */
    if (sizes_are_defaults && !bench->device.is_gpu && bench->settings.kernels.count > 2)
        bench_build(&bench->settings, &bench->device);
    return true;
}
