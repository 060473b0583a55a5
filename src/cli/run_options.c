#include "cli/run_options.h"

#include "cli/destination.h"

static const Option output_rows[] = {
    {RUN_OUTPUT, 0, "output", "NAME=FILE", "save a buffer: raw, or .npy by its extension"},
    {RUN_PRINT, 0, "print", "NAME", "show a buffer's values"},
    {RUN_JSON, 0, "json", "FILE", "write the result; - is standard output"},
    {RUN_SAVE_CASE, 0, "save-case", "FILE", "write the flags as a case file"},
    {RUN_SAVE_OUTPUTS, 'w', "save-output save-outputs write write-output write-outputs", NULL,
     "save every output, as NAME.out or INPUT.out"},
    {RUN_OVERWRITE, 'W', "overwrite-output-files overwrite overwrite-allowed", NULL,
     "let those replace existing files"},
    {RUN_OUTPUT_DIR, 0,
     "output-buffer-directory output-buffer-dir output-buffers-directory output-buffers-dir out-directory out-dir "
     "outbuf-dir outbuf-directory outbufs outbufs-dir outbufs-directory",
     "FOLDER", "what output files are relative to"},
    {RUN_PRINT_TIMES, 't',
     "print-execution-durations print-durations print-time print-times execution-durations report-duration "
     "report-durations time time-execution",
     NULL, "print each launch's nanoseconds, and no summary"},
    {RUN_WRITE_TIMES, 0, "write-execution-durations write-durations write-time write-times", "FILE",
     "write those to a file"},
    {RUN_WRITE_PTX, 'P', "write-ptx write-PTX save-ptx save-PTX generate-ptx generate-PTX", NULL,
     "save the PTX, or OpenCL's binary"},
    {RUN_PTX_FILE, 0, "ptx-output-file", "FILE", "where -P saves it"},
    {RUN_PRINT_LOG, 0, "print-compilation-log", NULL, "print the compiler's log"},
    {RUN_WRITE_LOG, 0, "write-compilation-log compilation-log-file", "FILE", "write that to a file"},
    {RUN_LOG_LEVEL, 'l', "log log-level", "LEVEL", "trace, debug, info, warning, error, critical or off"},
    {RUN_LOG_FLUSH, 0, "log-flush-threshold", "LEVEL", "accepted; every message is flushed"},
};

static const Option mode_rows[] = {
    {RUN_WATCH, 0, "watch", NULL, "run again whenever a source changes"},
    {RUN_SWEEP, 0, "sweep", "NAME", "also check at awkward values of a size"},
    {RUN_SANITIZE, 0, "sanitize", NULL, "look for races and bad accesses (compute-sanitizer, or Oclgrind)"},
    {RUN_PROFILE, 0, "profile", NULL, "run one launch under ncu"},
    {RUN_DEBUGGER, 0, "debug", NULL, "run one launch under cuda-gdb, or Oclgrind's debugger"},
    {RUN_TOOL_OPTION, 0, "tool-option", "OPTION", "hand an option to that tool"},
    {RUN_TIME_ANYWAY, 0, "time-anyway", NULL, "time a kernel that failed a check, and mark the time"},
    {RUN_ONCE, 0, "once", NULL, "one launch, untimed, and no other kernel"},
    {RUN_IN_PROCESS, 0, "in-process", NULL, "no worker process, and so no time limit"},
    {RUN_NO_GUARDS, 0, "exact-buffers", NULL, "no guards around buffers, for a memory checker"},
    {RUN_COMPILE_ONLY, 'c', "compile-only compile compilation", NULL, "stop after the build"},
    {RUN_DRY_RUN, 0, "print-launch-config print-launch-configuration dry-run", NULL,
     "print the launch shapes as CSV, and stop"},
    {RUN_ZERO_OUTPUTS, 'z', "zero-outputs zero-output-buffers", NULL, "zero the outputs before each launch"},
    {RUN_OVERSIZED, 0,
     "accept-oversized-inputs accept-oversized allow-oversized-inputs allow-oversized lax-size-validation", NULL,
     "an input may exceed its stated size"},
    {RUN_UNDERSIZED, 0,
     "accept-undersized-inputs accept-undersized accept-undersized-input-buffers allow-undersized "
     "allow-undersized-inputs",
     NULL, "pad a short input file with zeros"},
    {RUN_SYNC, 0, "sync-after-execution sync-after-invocation sync-after-buffer-op sync-after-buffer-write", NULL,
     "accepted; each launch and transfer is waited for"},
    {RUN_LIST_CASES, 'L', "list-adapters adapters list-kernels kernels all-kernels list", NULL,
     "list the keys that -K takes"},
    {RUN_LIST_PLATFORMS, 0, "list-opencl-platforms list-platforms platforms", NULL, "list the OpenCL platforms"},
};

const OptionTable output_options = {"Output", output_rows, COUNT(output_rows)};
const OptionTable mode_options = {"Ways to run", mode_rows, COUNT(mode_rows)};

static bool read_log_level(Arena *arena, const char *name, size_t *level, Error *err) {
    Strings levels = split(arena, "trace debug info warning warn error err critical off", ' ');
    for (*level = 0; *level < levels.count; ++*level)
        if (equal(levels.items[*level], name ? name : "warning"))
            return true;
    return fail(err, STATUS_BAD_INPUT, "unknown log level '%s'%s", name, suggestion(arena, name, levels));
}

static const Option *given_option(const CommandLine *line, int id) {
    LIST_EACH (given, line->options)
        if (given->option->id == id && !equal(given->value, "false"))
            return given->option;
    return NULL;
}

static bool check_combinations(Arena *arena, const CommandLine *line, Error *err) {
    static const int clashes[][2] = {
        {RUN_SWEEP, RUN_COMPILE_ONLY}, {RUN_SWEEP, RUN_DRY_RUN},    {RUN_SWEEP, RUN_ONCE},
        {RUN_SWEEP, RUN_PROFILE},      {RUN_SWEEP, RUN_DEBUGGER},   {RUN_ONCE, RUN_PRINT_TIMES},
        {RUN_ONCE, RUN_WRITE_TIMES},   {RUN_PROFILE, RUN_DEBUGGER}, {RUN_PROFILE, RUN_SANITIZE},
        {RUN_DEBUGGER, RUN_SANITIZE},  {RUN_WATCH, RUN_SWEEP},      {RUN_WATCH, RUN_SANITIZE},
        {RUN_WATCH, RUN_PROFILE},      {RUN_WATCH, RUN_DEBUGGER},   {RUN_WATCH, RUN_ONCE}};
    for (size_t i = 0; i < COUNT(clashes); i++) {
        const Option *a = given_option(line, clashes[i][0]), *b = given_option(line, clashes[i][1]);
        if (a && b)
            return fail(err, STATUS_BAD_INPUT, "%s does not go with %s", option_name(arena, a), option_name(arena, b));
    }

    bool has_tool =
        option_is_on(line, RUN_SANITIZE) || option_is_on(line, RUN_PROFILE) || option_is_on(line, RUN_DEBUGGER);
    if (option_value(line, RUN_TOOL_OPTION) && !has_tool)
        return fail(err, STATUS_BAD_INPUT, "--tool-option needs --sanitize, --profile or --debug");
    return true;
}

bool run_read_flags(Arena *arena, const CommandLine *line, Run *run, Error *err) {
    enum { LEVEL_INFO = 2, LEVEL_WARN = 4 };
    *run = (Run){.line = line,
                 .file = line->words.count ? line->words.items[0] : NULL,
                 .settings = {.in_process = option_is_on(line, RUN_IN_PROCESS), .owns_process = true}};
    run->options = (TrialOptions){
        .compile_only = option_is_on(line, RUN_COMPILE_ONLY),
        .plan_only = option_is_on(line, RUN_DRY_RUN),
        .time_anyway = option_is_on(line, RUN_TIME_ANYWAY),
        .no_helper_kernels = option_is_on(line, RUN_ONCE),
        .for_sanitizer = option_is_on(line, RUN_NO_GUARDS),
        .write_all_outputs = option_is_on(line, RUN_SAVE_OUTPUTS),
        .overwrite = option_is_on(line, RUN_OVERWRITE),
        .zero_outputs = option_is_on(line, RUN_ZERO_OUTPUTS),
        .accept_oversized = option_is_on(line, RUN_OVERSIZED),
        .accept_undersized = option_is_on(line, RUN_UNDERSIZED),
        .keep_intermediate = option_is_on(line, RUN_WRITE_PTX),
    };

    size_t level, flush_level;
    if (!read_log_level(arena, option_value(line, RUN_LOG_LEVEL), &level, err) ||
        !read_log_level(arena, option_value(line, RUN_LOG_FLUSH), &flush_level, err))
        return false;
    run->shows_warnings = level <= LEVEL_WARN;
    run->shows_details = level <= LEVEL_INFO;

    return check_combinations(arena, line, err) && device_from_line(line, &run->settings.device, err);
}

static bool add_to_case(Arena *arena, const GivenOption *given, Case *subject, Error *err) {
    Strings names;
    switch (given->option->id) {
    case RUN_PRINT:
        names = split_list(arena, given->value);
        LIST_EACH (name, names)
            case_append(subject, "print", *name);
        return true;
    case RUN_OUTPUT_DIR:
        case_set(subject, "output-dir", given->value);
        return true;
    case RUN_DEBUG_BUILD:
        case_set(subject, "debug", given->value);
        return true;
    case RUN_OUTPUT:
        return set_entries(arena, given, "output", subject, err);
    default:
        return true;
    }
}

bool run_read_case(Arena *arena, const Run *run, Case *subject, Error *err) {
    if (!case_from_line(arena, run->line, run->file, subject, err) || !case_takes_flags(run->line, subject, err))
        return false;

    LIST_EACH (given, run->line->options)
        if (!add_to_case(arena, given, subject, err))
            return false;
    return true;
}

bool run_may_write(const Run *run, const char *path, Strings inputs, Error *err) {
    if (!destination_spares(path, inputs, err) || !destination_spares(path, run->line->words, err))
        return false;

    bool is_protected = run->protects_files && !run->options.overwrite;
    if (is_protected && destination_is_file(path) && file_exists(path))
        return fail(err, STATUS_BAD_INPUT, "%s exists; -W (--overwrite) allows replacing it", path);
    return true;
}
