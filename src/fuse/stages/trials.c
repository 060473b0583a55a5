#include "fuse/stages/trials.h"

#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "base/scratch.h"
#include "capture/application.h"
#include "compile/host/host.h"
#include "device/toolkit.h"

enum { BUILD_SECONDS = 3600 };

bool trials_open(Arena *arena, const ProgramSpec *program, TrialSetup *setup, Error *err) {
    *setup = (TrialSetup){arena, program, .directory = temporary_directory(arena, err)};
    DeviceChoice choice = ANY_DEVICE;
    if (!toolkit_program(arena, "nvcc"))
        choice.ecosystem = ECOSYSTEM_OPENCL;
    return setup->directory && device_select(choice, LANGUAGE_CUDA, &setup->device, err);
}

bool trials_use_nvcc(const TrialSetup *setup) {
    return device_capabilities(&setup->device)->has_nvidia_stack;
}

const char *trials_new_path(TrialSetup *setup, const char *extension) {
    return arena_format(setup->arena, "%s/%d%s", setup->directory, ++setup->files, extension);
}

const char *end_of_output(Bytes text) {
    return text.size_bytes > 2000 ? text.data + text.size_bytes - 2000 : text.data;
}

/* Building */

static Strings build_options(Arena *arena, const ProgramSpec *program, const ProgramBuild *build) {
    Strings options = {0};
    STRINGS_ADD(arena, &options, "-O2", "-I.");
    if (!build->is_plain)
        STRINGS_ADD(arena, &options, "-include", install_path(arena, "share/lathe/fuse/probe.cuh"), "-ldl");
    if (!build->contracts)
        STRINGS_ADD(arena, &options, "-fmad=false");

    LIST_EACH (flag, program->flags)
        if (starts_with(*flag, "--include="))
            STRINGS_ADD(arena, &options, "-include", strchr(*flag, '=') + 1);
        else if (starts_with(*flag, "-isystem"))
            STRINGS_ADD(arena, &options, "-isystem", *flag + strlen("-isystem"));
        else
            STRINGS_ADD(arena, &options, *flag);
    return options;
}

typedef struct {
    const TrialSetup *setup;
    const ProgramBuild *builds;
} ProgramBuilds;

static bool build_one(void *context, size_t piece, unsigned thread, Error *err) {
    const ProgramBuilds *all = context;
    const ProgramBuild *build = &all->builds[piece];
    (void)thread;

    Arena arena = {0};
    CompileRequest request = {build->paths.items[0], LANGUAGE_CUDA, .timeout_seconds = BUILD_SECONDS,
                              .options = build_options(&arena, all->setup->program, build)};
    Strings inputs = {0};
    LIST_EACH (path, build->paths)
        STRINGS_ADD(&arena, &inputs, **path == '-' ? arena_format(&arena, "./%s", *path) : *path);
    strings_add_all(&arena, &inputs, all->setup->program->build_flags);

    bool ok = host_build_program(&arena, &request, inputs, &all->setup->device, build->executable, err);
    arena_free(&arena);
    return ok;
}

/* Builds take far longer than the runs, so they all go at once. */
bool trials_build(TrialSetup *setup, ProgramBuild *builds, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++)
        builds[i].executable = trials_new_path(setup, "");
    return parallel_for(count, processor_count(), build_one, &(ProgramBuilds){setup, builds}, err);
}

/* Running */

static void add_race(Arena *arena, Strings words, ProgramRun *trial) {
    KernelRace own = {(int)strtol(words.items[1], NULL, 10), 1, strtod(words.items[2], NULL),
                      strtod(words.items[3], NULL)};
    LIST_EACH (race, trial->races)
        if (race->kernel == own.kernel) {
            race->count++;
            race->original_seconds += own.original_seconds;
            race->fused_seconds += own.fused_seconds;
            return;
        }
    LIST_PUSH(arena, trial->races, own);
}

static void read_log_line(Arena *arena, const char *line, ProgramRun *trial) {
    Strings words = split(arena, line, ' ');
    if (starts_with(line, "copy ") && words.count == 5)
        STRINGS_ADD(arena, &trial->copies, line + strlen("copy "));
    else if (starts_with(line, "check ") && words.count > 3)
        LIST_PUSH(arena, trial->checks,
                  (ArrayCheck){words.items[1], words.items[2], {words.items + 3, words.count - 3}});
    else if (starts_with(line, "time ") && words.count == 4)
        add_race(arena, words, trial);
}

ProgramRun *trials_run(TrialSetup *setup, const char *executable, const char *what, RunKind kind, Error *err) {
    Arena *arena = setup->arena;
    WatchSettings *settings = NEW(arena, WatchSettings);
    WatchedRun watched;
    *settings = (WatchSettings){kind == RUN_TIMING_KERNELS ? WATCH_TIMES : WATCH_APPLY, .patterns = "*"};
    if (!watched_run_prepare(arena, settings, false, &watched, err))
        return NULL;

    const char *log = trials_new_path(setup, ".log");
    Command command = watched.command;
    command.timeout_seconds = setup->program->timeout_seconds;
    STRINGS_ADD(arena, &command.argv, executable);
    strings_add_all(arena, &command.argv, setup->program->arguments);

    STRINGS_ADD(arena, &command.environment, arena_format(arena, "LATHE_PROBE_LOG=%s", log), "LATHE_FUSE_TRACE=1");
    strings_add_all(arena, &command.environment, setup->environment);
    if (kind == RUN_RACED)
        STRINGS_ADD(arena, &command.environment, "LATHE_PROBE_TIMES=1");

    ProgramRun *trial = NEW(arena, ProgramRun);
    trial->ledger = watched.ledger;
    if (!process_run(arena, &command, &trial->outcome, err))
        return NULL;
    if (trial->outcome.timed_out) {
        fail(err, STATUS_LAUNCH_FAILED, "%s ran for more than %g s; shorten it with --args, or raise --timeout", what,
             command.timeout_seconds);
        return NULL;
    }

    const char *text = file_exists(log) ? file_read_text(arena, log, 1 << 30, err) : "";
    if (!text)
        return NULL;
    Strings lines = split(arena, text, '\n');
    LIST_EACH (line, lines)
        read_log_line(arena, *line, trial);
    return trial;
}

bool trials_check_original(const ProgramRun *trial, Error *err) {
    if (!trial)
        return false;
    if (trial->outcome.exit_code)
        return fail(err, STATUS_LAUNCH_FAILED, "the original program ended with status %d; does it need --args?\n%s",
                    trial->outcome.exit_code, end_of_output(trial->outcome.errors));
    return true;
}
