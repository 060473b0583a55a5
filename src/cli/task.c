/* `lathe task`: judges candidates on the tasks of public benchmarks. Those are Python, so the package does the work. */
#include <stdio.h>
#include <string.h>

#include "base/expr.h"
#include "base/hash.h"
#include "base/process.h"
#include "base/scratch.h"
#include "cli/command.h"
#include "cli/destination.h"
#include "cli/terminal.h"
#include "device/device.h"
#include "plan/python/python_process.h"
#include "tune/slurm.h"

enum { DEFAULT_SEED = 42, DEFAULT_TIMEOUT_SECONDS = 900, MOST_SHARDS = 1000 };

enum {
    TASK_JSON,
    TASK_WORKLOADS,
    TASK_LIMIT,
    TASK_DTYPE,
    TASK_PRECISION,
    TASK_RTOL,
    TASK_ATOL,
    TASK_VARY,
    TASK_SAMPLES,
    TASK_SEED,
    TASK_TIMEOUT,
    TASK_DEVICES,
    TASK_LOG,
    TASK_FRESH,
    TASK_SLURM,
    TASK_SBATCH,
    TASK_SHARD,
};

static const Option judging_options[] = {
    {TASK_JSON, 0, "json", "FILE", "write the verdicts as JSON; - is standard output"},
    {TASK_WORKLOADS, 0, "workloads", "FILE", "a definition's workloads, where they are not in their usual place"},
    {TASK_LIMIT, 0, "limit", "N", "take only the first N workloads; for GPU MODE, N tests and N benchmarks"},
    {TASK_DTYPE, 0, "dtype", "TYPE", "of a KernelBench task's tensors: fp32 (the default), fp16 or bf16"},
    {TASK_PRECISION, 0, "precision", "TYPE", "what Lathe's verdict lets a candidate round to, such as tf32 or bf16"},
    {TASK_RTOL, 0, "rtol", "X", "the relative tolerance of Lathe's verdict"},
    {TASK_ATOL, 0, "atol", "X", "the absolute tolerance of Lathe's verdict"},
    {TASK_VARY, 0, "vary", "WHAT",
     "all (the default) redraws the floats; random only nudges them, and keeps their structure"},
    {TASK_SAMPLES, 'n', "samples", "N", "time this many pairs of calls; by default, until the medians are known to 1%"},
    {TASK_SEED, 0, "seed", "N", "of the weights and the inputs; 42 by default"},
    {TASK_TIMEOUT, 0, "timeout", "SECONDS", "for one candidate, with its build; 900 by default, and 0 is no limit"},
    {TASK_DEVICES, 0, "devices device", "LIST", "the GPUs to use: all, or numbers such as 0,1"},
};
static const Option batch_options[] = {
    {TASK_LOG, 0, "log", "FOLDER",
     "where verdicts are kept, so that the same command resumes; by default in .lathe-task"},
    {TASK_FRESH, 0, "fresh", NULL, "drop the verdicts that the log holds"},
    {TASK_SLURM, 0, "slurm", "JOBS", "spread the candidates over this many Slurm jobs"},
    {TASK_SBATCH, 0, "sbatch", "OPTION", "hand sbatch an option, such as --gpus=1; may be repeated"},
    {TASK_SHARD, 0, "shard", "I/N", "judge only this part of the candidates, into the log"},
};
static const OptionTable judging_table = {"Judging", judging_options, COUNT(judging_options)};
static const OptionTable batch_table = {"A folder of candidates", batch_options, COUNT(batch_options)};

static bool add_devices(Arena *arena, const CommandLine *line, json_t *settings, Error *err) {
    json_t *numbers = json_ensure_array(settings, "devices");
    const char *text = option_value(line, TASK_DEVICES);
    if (!text)
        return true;

    DeviceList devices = {0};
    if (!cuda_list_devices(arena, &devices, err))
        return error_context(err, "--devices");
    if (equal(text, "all")) {
        LIST_EACH (device, devices)
            json_array_append_new(numbers, json_integer(device->index));
        return true;
    }

    Strings items = split(arena, replace_all(arena, text, "cuda:", ""), ',');
    LIST_EACH (item, items) {
        uint64_t number;
        if (!expr_count(*item, NULL, &number, err) || number >= devices.count)
            return fail(err, STATUS_BAD_INPUT, "--devices takes all, or numbers below %zu, not '%s'", devices.count,
                        *item);
        json_array_append_new(numbers, json_integer((json_int_t)number));
    }
    return true;
}

static bool add_shard(Arena *arena, const CommandLine *line, json_t *settings, Error *err) {
    const char *text = option_value(line, TASK_SHARD);
    Strings parts = split(arena, text ? text : "1/1", '/');
    uint64_t number = 0, count = 0;
    bool is_read = parts.count == 2 && expr_count(parts.items[0], NULL, &number, err) &&
                   expr_count(parts.items[1], NULL, &count, err);
    if (!is_read || number < 1 || number > count || count > MOST_SHARDS)
        return fail(err, STATUS_BAD_INPUT, "--shard takes I/N, from 1/N to N/N with N up to %d, not '%s'", MOST_SHARDS,
                    text);

    json_object_update_new(settings,
                           json_pack("{s[ii] sb}", "shard", (int)number - 1, (int)count, "is_shard", text != NULL));
    return true;
}

static bool add_numbers(const CommandLine *line, json_t *settings, Error *err) {
    uint64_t seed = DEFAULT_SEED, limit = UINT32_MAX;
    double timeout_seconds = DEFAULT_TIMEOUT_SECONDS, tolerance = 0;
    if (!option_count(line, TASK_SEED, &seed, err) || !option_count(line, TASK_LIMIT, &limit, err))
        return false;
    if (!option_number(line, TASK_TIMEOUT, &timeout_seconds, err))
        return false;
    if (!option_number(line, TASK_RTOL, &tolerance, err) || !option_number(line, TASK_ATOL, &tolerance, err))
        return false;
    if (limit < 1 || !(timeout_seconds >= 0 && timeout_seconds < 1e9))
        return fail(err, STATUS_BAD_INPUT, "--limit must be at least 1, and --timeout from 0 to 1e9");

    json_object_update_new(settings, json_pack("{sI sI sf}", "seed", (json_int_t)(seed & UINT32_MAX), "limit",
                                               (json_int_t)MIN(limit, UINT32_MAX), "timeout", timeout_seconds));
    return true;
}

static const char *log_folder(Arena *arena, const CommandLine *line) {
    if (option_value(line, TASK_LOG))
        return option_value(line, TASK_LOG);

    Hash identity = {0};
    LIST_EACH (word, line->words)
        hash_add_string(&identity, path_absolute(arena, *word));
    return arena_format(arena, ".lathe-task/%.16s", hash_hex(arena, identity));
}

static json_t *read_settings(Arena *arena, const CommandLine *line, Error *err) {
    const char *dtype = option_value(line, TASK_DTYPE);
    if (dtype && !strings_contain(split(arena, "fp32 fp16 bf16", ' '), dtype)) {
        fail(err, STATUS_BAD_INPUT, "--dtype takes fp32, fp16 or bf16, not '%s'", dtype);
        return NULL;
    }

    json_t *settings = json_keep(arena, json_object());
    const struct {
        const char *key, *text;
    } texts[] = {
        {"task", line->words.items[0]},          {"candidate", line->words.items[1]},
        {"json", option_value(line, TASK_JSON)}, {"workloads", option_value(line, TASK_WORKLOADS)},
        {"rtol", option_value(line, TASK_RTOL)}, {"atol", option_value(line, TASK_ATOL)},
        {"vary", option_value(line, TASK_VARY)}, {"samples", option_value(line, TASK_SAMPLES)},
        {"dtype", dtype ? dtype : "fp32"},       {"precision", option_value(line, TASK_PRECISION)},
        {"log", log_folder(arena, line)},
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        json_object_set_new(settings, texts[i].key, json_text(texts[i].text));
    json_object_update_new(settings, json_pack("{sb sb}", "fresh", option_is_on(line, TASK_FRESH), "only_prepares",
                                               option_value(line, TASK_SLURM) != NULL));

    if (!add_numbers(line, settings, err) || !add_shard(arena, line, settings, err))
        return NULL;
    return settings;
}

/* Returns its exit code, or -1. */
static int run_package(Arena *arena, json_t *settings, Error *err) {
    const char *scratch = temporary_directory(arena, err);
    if (!scratch)
        return -1;
    json_object_set_new(settings, "scratch", json_text(scratch));

    Command command = {.argv = python_command(arena, "lathe._tasks.command"), .inherit_streams = true};
    LIST_PUSH(arena, command.argv, json_compact(arena, settings));
    Outcome outcome;
    return process_run(arena, &command, &outcome, err) ? outcome.exit_code : -1;
}

/* The same command, for a job on the cluster. */
static Strings job_argv(Arena *arena, const CommandLine *line) {
    Strings argv = {0};
    STRINGS_ADD(arena, &argv, install_path(arena, "bin/lathe"), "task");
    LIST_EACH (given, line->options) {
        int id = given->option->id;
        if (id != TASK_SLURM && id != TASK_SBATCH && id != TASK_FRESH)
            LIST_PUSH(arena, argv, arena_format(arena, "%s=%s", option_name(arena, given->option), given->value));
    }
    STRINGS_ADD(arena, &argv, "--", line->words.items[0], line->words.items[1]);
    return argv;
}

static int run_on_cluster(Arena *arena, const CommandLine *line, json_t *settings, Error *err) {
    uint64_t job_count = 0;
    if (!option_count(line, TASK_SLURM, &job_count, err))
        return -1;
    if (job_count < 1 || job_count > MOST_SHARDS || option_value(line, TASK_SHARD)) {
        fail(err, STATUS_BAD_INPUT, "--slurm takes 1 to %d, and makes the shards itself", MOST_SHARDS);
        return -1;
    }

    /* Mistakes are better found now than after the queue. */
    int exit_code = run_package(arena, settings, err);
    if (exit_code)
        return exit_code;

    SlurmPlan plan = {job_argv(arena, line), option_values(arena, line, TASK_SBATCH),
                      path_join(arena, log_folder(arena, line), "jobs"), (unsigned)job_count, note};
    SlurmOutcome outcome;
    if (!slurm_run(arena, &plan, &outcome, err))
        return -1;
    fwrite(outcome.errors.data, 1, outcome.errors.size_bytes, stderr);
    fwrite(outcome.output.data, 1, outcome.output.size_bytes, stdout);
    return outcome.exit_code;
}

static bool check_words(const CommandLine *line, Error *err) {
    if (line->words.count != 2)
        return fail(err, STATUS_BAD_INPUT, "name a task, and a candidate or a folder of them");
    if ((option_value(line, TASK_SLURM) || option_value(line, TASK_SHARD)) && !is_directory(line->words.items[1]))
        return fail(err, STATUS_BAD_INPUT, "--slurm and --shard need a folder of candidates");
    return !option_value(line, TASK_JSON) || destination_check(option_value(line, TASK_JSON), line->words, err);
}

static int run_task(Arena *arena, const CommandLine *line, Error *err) {
    json_t *settings = check_words(line, err) ? read_settings(arena, line, err) : NULL;
    if (!settings)
        return (int)err->status;

    int exit_code = -1;
    if (option_value(line, TASK_SLURM))
        exit_code = run_on_cluster(arena, line, settings, err);
    else if (add_devices(arena, line, settings, err))
        exit_code = run_package(arena, settings, err);
    if (exit_code < 0)
        return (int)err->status;

    *err = (Error){0};
    return exit_code;
}

const CliCommand task_command = {
    .name = "task",
    .usage = "TASK CANDIDATE [OPTION...]",
    .summary = "Judge and time a candidate on a KernelBench, GPU MODE, FlashInfer-Bench or SOL-ExecBench task",
    .details =
        "CANDIDATE may be a folder of them, and TASK a folder of tasks. The candidate's code runs with your rights:\n"
        "this is not a sandbox.\n\n"
        "Examples:\n"
        "  lathe task KernelBench/level1/19_ReLU.py relu.py\n"
        "  lathe task problems/pmpp_v2/vectoradd_py submission.py --json verdict.json\n"
        "  lathe task rmsnorm/definition.json solutions --devices all",
    .tables = (const OptionTable *const[]){&judging_table, &batch_table, NULL},
    .run = run_task,
};
