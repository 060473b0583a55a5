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

static bool check_combinations(Arena *arena, const CommandLine *line, bool like_peer, Error *err) {
    static const int clashes[][2] = {
        {RUN_SWEEP, RUN_COMPILE_ONLY}, {RUN_SWEEP, RUN_DRY_RUN},    {RUN_SWEEP, RUN_ONCE},
        {RUN_SWEEP, RUN_PROFILE},      {RUN_SWEEP, RUN_DEBUGGER},   {RUN_ONCE, RUN_PRINT_TIMES},
        {RUN_ONCE, RUN_WRITE_TIMES},   {RUN_PROFILE, RUN_DEBUGGER}, {RUN_PROFILE, RUN_SANITIZE},
        {RUN_DEBUGGER, RUN_SANITIZE},  {RUN_WATCH, RUN_SWEEP},      {RUN_WATCH, RUN_SANITIZE},
        {RUN_WATCH, RUN_PROFILE},      {RUN_WATCH, RUN_DEBUGGER},   {RUN_WATCH, RUN_ONCE}};
    LIST_EACH (a, line->options)
        LIST_EACH (b, line->options)
            for (size_t i = 0; i < COUNT(clashes); i++)
                if (a->option->id == clashes[i][0] && b->option->id == clashes[i][1] && !equal(a->value, "false") &&
                    !equal(b->value, "false"))
                    return fail(err, STATUS_BAD_INPUT, "%s does not go with %s", option_name(arena, a->option),
                                option_name(arena, b->option));
    if (like_peer && option_is_on(line, RUN_WATCH))
        return fail(err, STATUS_BAD_INPUT, "--watch is for `lathe run`");
    return !option_value(line, RUN_TOOL_OPTION) || option_is_on(line, RUN_SANITIZE) ||
           option_is_on(line, RUN_PROFILE) || option_is_on(line, RUN_DEBUGGER) ||
           fail(err, STATUS_BAD_INPUT, "--tool-option needs --sanitize, --profile or --debug");
}

bool run_read_flags(Arena *arena, const CommandLine *line, bool like_peer, Run *run, Error *err) {
    enum { LEVEL_INFO = 2, LEVEL_WARN = 4 };
    bool is_once = option_is_on(line, RUN_ONCE);
    *run = (Run){.line = line,
                 .file = line->words.count ? line->words.items[0] : NULL,
                 .like_peer = like_peer,
                 .settings = {.in_process = option_is_on(line, RUN_IN_PROCESS), .owns_process = true}};
    run->options = (TrialOptions){
        .compile_only = option_is_on(line, RUN_COMPILE_ONLY),
        .plan_only = option_is_on(line, RUN_DRY_RUN),
        .time_anyway = option_is_on(line, RUN_TIME_ANYWAY),
        .no_helper_kernels = is_once,
        .for_sanitizer = option_is_on(line, RUN_NO_GUARDS),
        .any_source_suffix = like_peer,
        .translate_if_needed = like_peer,
        .files_name_buffers = like_peer,
        .protect_named_outputs = like_peer,
        .only_requested_checks = like_peer,
        .warm_by_default = like_peer,
        .write_all_outputs = option_value(line, RUN_SAVE_OUTPUTS) ? option_is_on(line, RUN_SAVE_OUTPUTS) : like_peer,
        .overwrite = option_is_on(line, RUN_OVERWRITE),
        .zero_outputs = option_is_on(line, RUN_ZERO_OUTPUTS),
        .accept_oversized = option_is_on(line, RUN_OVERSIZED),
        .accept_undersized = option_is_on(line, RUN_UNDERSIZED),
        .keep_intermediate = option_is_on(line, RUN_WRITE_PTX)};
    size_t level, flush_level, allowed_words = like_peer ? 0 : 1;
    if (line->words.count > allowed_words)
        return fail(err, STATUS_BAD_INPUT, "unexpected word '%s'; %s", line->words.items[allowed_words],
                    like_peer ? "the source is given with -s, and a switch's value with ="
                              : "an argument needs -a in front, a kernel -k, and another source for a case -s");
    if (!read_log_level(arena, option_value(line, RUN_LOG_LEVEL), &level, err) ||
        !read_log_level(arena, option_value(line, RUN_LOG_FLUSH), &flush_level, err))
        return false;
    run->shows_warnings = level <= LEVEL_WARN;
    run->shows_details = level <= LEVEL_INFO;
    return check_combinations(arena, line, like_peer, err) && device_from_line(line, &run->settings.device, err);
}

bool run_read_case(Arena *arena, const Run *run, Case *subject, Error *err) {
    if (!case_from_line(arena, run->line, run->file, subject, err) || !case_takes_flags(run->line, subject, err))
        return false;
    LIST_EACH (given, run->line->options) {
        int id = given->option->id;
        Strings names = id == RUN_PRINT ? split_list(arena, given->value) : (Strings){0};
        LIST_EACH (name, names)
            case_append(subject, "print", *name);
        if (id == RUN_OUTPUT_DIR || id == RUN_PEER_DEBUG)
            case_set(subject, id == RUN_OUTPUT_DIR ? "output-dir" : "debug", given->value);
        if (id == RUN_OUTPUT && !set_entries(arena, given, "output", subject, err))
            return false;
    }
    return true;
}

bool run_may_write(const Run *run, const char *path, Strings inputs, Error *err) {
    if (!destination_spares(path, inputs, err) || !destination_spares(path, run->line->words, err))
        return false;
    return !run->like_peer || run->options.overwrite || !destination_is_file(path) || !file_exists(path) ||
           fail(err, STATUS_BAD_INPUT, "%s exists; -W (--overwrite) allows replacing it", path);
}
