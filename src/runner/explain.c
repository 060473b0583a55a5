#include "runner/explain.h"

#include <stdlib.h>
#include <string.h>

#include "explain/launch.h"
#include "runner/peaks.h"
#include "runner/sanitizers.h"

/* What a CPU checks in a few seconds, in which it launches the case a dozen times or more. */
#define MOST_CHECKED_INSTRUCTIONS 2e9
#define MOST_CHECKED_BYTES 3e8

typedef struct {
    Arena *arena, *trials;
    Runner *runner;
    const ExplainRequest *request;
    Strings *dependencies;
    json_t *counted; /* what the worker left as `explanation`, or NULL */
} Explaining;

/* Returns whether the trial may still be explained. */
static bool can_go_on(const Explaining *explaining, const Trial *trial) {
    LIST_EACH (path, trial->dependencies)
        LIST_PUSH(explaining->arena, *explaining->dependencies, arena_strdup(explaining->arena, *path));

    Status status = result_status(trial->result);
    return status == STATUS_OK || (status == STATUS_CHECK_FAILED && explaining->request->options.time_anyway);
}

static void count(Explaining *explaining, Trial *trial, Trial *data, double memory_bytes_per_second) {
    trial_explain(trial, data, memory_bytes_per_second);
    explaining->counted = json_keep(explaining->arena, json_incref(json_object_get(trial->result, "explanation")));
    json_object_del(trial->result, "explanation");
}

/* Stall reasons */

/* ncu prints a row of CSV for each metric, whose last field is the value, in quotes and with commas between thousands.
 */
static json_t *parse_stalls(Arena *arena, const char *csv) {
    static const char prefix[] = "smsp__average_warps_issue_stalled_", suffix[] = "_per_issue_active.ratio";
    json_t *stalls = json_keep(arena, json_object());
    double total = 0;

    Strings rows = split(arena, csv, '\n');
    LIST_EACH (row, rows) {
        const char *name = strstr(*row, prefix), *end = name ? strstr(name, suffix) : NULL;
        Strings fields = split(arena, *row, '"');
        if (!end || fields.count < 3)
            continue;

        name += strlen(prefix);
        double cycles = strtod(replace_all(arena, fields.items[fields.count - 2], ",", ""), NULL);
        json_object_set_new(stalls, arena_copy(arena, name, (size_t)(end - name)), json_real(cycles));
        total += cycles;
    }

    const char *reason;
    json_t *share;
    json_object_foreach (stalls, reason, share)
        json_real_set(share, json_real_value(share) / total);
    return total > 0 ? stalls : NULL;
}

/* Of the slowest step. */
static void add_stalls(const Explaining *explaining, const json_t *result, json_t *whole) {
    Arena *arena = explaining->arena;
    size_t earlier_kernels = 0;
    for (json_int_t i = 1; i < json_get_integer(json_array_get(json_object_get(whole, "steps"), 0), "step"); i++)
        earlier_kernels +=
            json_object_get(json_array_get(json_object_get(result, "launches"), (size_t)i - 1), "grid") != NULL;

    ToolRequest tool = {explaining->request->subject};
    STRINGS_ADD(arena, &tool.options, "--csv", "--metrics",
                "regex:smsp__average_warps_issue_stalled_.*_per_issue_active.ratio", "--launch-count", "1",
                "--launch-skip", arena_format(arena, "%zu", earlier_kernels));
    strings_add_all(arena, &tool.options, explaining->request->tool_options);

    Error err;
    const char *output = tool_profile(arena, explaining->runner, &tool, &err), *complaint;
    json_t *stalls = output ? parse_stalls(arena, output) : NULL;
    if (stalls) {
        json_object_set(whole, "stalls", stalls);
        return;
    }

    complaint = output ? strstr(output, "==ERROR== ") : err.message;
    complaint = complaint ? complaint : "it printed none";
    explanation_lacks(whole, "there are no stall reasons from ncu: %.*s", (int)strcspn(complaint, "\n"), complaint);
}

/* With and without an NVIDIA GPU */

static Trial *explain_measured(Explaining *explaining) {
    const ExplainRequest *request = explaining->request;
    Trial *trial = request->tried;
    if (!trial) {
        trial = trial_prepare(explaining->trials, explaining->runner, request->subject, &request->options);
        trials_time(&trial, 1, &(TimingPlan){.precision = 0.02, .least_seconds = 0.005, .most_seconds = 0.5});
    }
    if (!can_go_on(explaining, trial))
        return trial;

    Error err;
    const json_t *peak =
        runner_plain_peaks(explaining->arena, explaining->runner, case_language(request->subject), &err);
    if (peak)
        count(explaining, trial, trial, json_get_number(peak, "bytes_per_second"));
    else
        result_fail(trial->result, &err);
    return trial;
}

/* Why the case is not run, or NULL. */
static const char *reason_not_to_check(const Explaining *explaining, const Trial *model, const DeviceInfo *device) {
    const char *compiler = json_get_string(model->result, "compiler");
    bool is_nvidias = equal(compiler, "none") || equal(compiler, "ptxas");
    if (!device)
        return "there is no device to run it on";
    if (is_nvidias)
        return "it runs only on the CUDA driver";

    double bytes = 0;
    size_t index;
    const json_t *argument;
    json_array_foreach (json_object_get(model->result, "arguments"), index, argument)
        bytes += json_get_number(argument, "bytes");

    bool is_small = bytes <= MOST_CHECKED_BYTES &&
                    json_get_number(explaining->counted, "thread_instructions") <= MOST_CHECKED_INSTRUCTIONS;
    if (is_small || device->is_gpu || explaining->request->always_checks)
        return NULL;
    return "at this size a CPU would take long; --always-check runs it anyway";
}

/* `device` is NULL where there is none. */
static Trial *explain_projected(Explaining *explaining, const DeviceInfo *device, const char **unchecked) {
    const ExplainRequest *request = explaining->request;
    TrialOptions options = request->options;
    options.plan_only = options.for_reference_gpu = true;

    Trial *model = trial_prepare(explaining->trials, explaining->runner, request->subject, &options);
    if (!can_go_on(explaining, model))
        return model;
    count(explaining, model, NULL, 0);

    Trial *real = request->tried;
    *unchecked = real ? NULL : reason_not_to_check(explaining, model, device);
    if (*unchecked || !explaining->counted)
        return model;

    if (!real) {
        real = trial_prepare(explaining->trials, explaining->runner, request->subject, &request->options);
        trial_check(real, NULL);
    }

    /* What the translator cannot take, such as Hopper's own instructions, may still be right on a GPU. */
    bool is_refused = result_status(real->result) == STATUS_COMPILE_FAILED ||
                      result_error_code(real->result) == ERROR_UNSUPPORTED || json_object_get(real->result, "unmet");
    if (is_refused) {
        const char *problem = result_problem(real->result);
        *unchecked = arena_format(explaining->arena, "it cannot run on %s: %.*s", device->name,
                                  (int)strcspn(problem, "\n"), problem);
        return model;
    }

    if (can_go_on(explaining, real) && json_get_bool(explaining->counted, "lacks_data"))
        count(explaining, model, real, 0);
    return real;
}

json_t *explain_case(Arena *arena, Runner *runner, const ExplainRequest *request, Strings *dependencies) {
    Arena trials = {0};
    Explaining explaining = {arena, &trials, runner, request, dependencies};

    DeviceInfo device;
    Error no_device;
    bool has_device = runner_select_device(runner, case_language(request->subject), &device, &no_device);
    bool is_nvidia = has_device && device.is_gpu && device.compute_major && device.route != ROUTE_TRANSLATED;

    const char *unchecked = NULL;
    Trial *trial = is_nvidia ? explain_measured(&explaining)
                             : explain_projected(&explaining, has_device ? &device : NULL, &unchecked);

    json_t *whole = json_keep(arena, json_pack("{si ss sO? sn s[]}", "lathe", EXPLANATION_FORMAT, "status",
                                               status_name(result_status(trial->result)), "kernel",
                                               json_object_get(trial->result, "kernel"), "limit", "causes"));
    if (can_go_on(&explaining, trial) && explaining.counted) {
        json_object_update(whole, json_object_get(explaining.counted, "whole"));
        if (request->reads_stalls)
            add_stalls(&explaining, trial->result, whole);
    }

    if (unchecked && result_status(trial->result) == STATUS_OK)
        json_object_set_new(whole, "not_checked", json_text(unchecked));
    json_object_set(whole, "result", trial->result);
    arena_free(&trials);
    return whole;
}
