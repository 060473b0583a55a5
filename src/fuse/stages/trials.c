/* Builds and runs the user's program: to measure its kernels, and to verify the fused one against it. nvcc builds
 * where there is an NVIDIA GPU, and `lathe cc` elsewhere. */
#include "fuse/stages/trials.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/scratch.h"
#include "device/toolkit.h"

static const double usable_bandwidth = 0.9; /* of the memory's rated one */

bool trials_open(Arena *arena, const ProgramSpec *program, TrialSetup *setup, Error *err) {
    *setup = (TrialSetup){arena, program, temporary_directory(arena, err)};
    if (file_exists("/dev/nvidiactl"))
        setup->nvcc = toolkit_program(arena, "nvcc");
    return setup->directory;
}

const char *trials_new_path(TrialSetup *setup, const char *extension) {
    return arena_format(setup->arena, "%s/%d%s", setup->directory, ++setup->files, extension);
}

const char *end_of_output(Bytes text) {
    return text.size_bytes > 2000 ? text.data + text.size_bytes - 2000 : text.data;
}

static Command build_command(TrialSetup *setup, Strings paths, bool contracts, const char *executable) {
    Arena *arena = setup->arena;
    Command command = {0};
    if (setup->nvcc)
        STRINGS_ADD(arena, &command.argv, setup->nvcc, "-arch=native");
    else
        STRINGS_ADD(arena, &command.argv, install_path(arena, "bin/lathe"), "cc");

    STRINGS_ADD(arena, &command.argv, "-O2", "-I.", "-include", install_path(arena, "share/lathe/fuse/probe.cuh"), "-o",
                executable);
    if (!contracts)
        STRINGS_ADD(arena, &command.argv, "-fmad=false");

    LIST_EACH (flag, setup->program->flags)
        if (starts_with(*flag, "--include="))
            STRINGS_ADD(arena, &command.argv, "-include", strchr(*flag, '=') + 1);
        else if (starts_with(*flag, "-isystem"))
            STRINGS_ADD(arena, &command.argv, "-isystem", *flag + strlen("-isystem"));
        else
            STRINGS_ADD(arena, &command.argv, *flag);

    LIST_EACH (path, paths)
        STRINGS_ADD(arena, &command.argv, **path == '-' ? arena_format(arena, "./%s", *path) : *path);
    strings_add_all(arena, &command.argv, setup->program->build_flags);
    return command;
}

/* Builds take far longer than the runs, so they all go at once. */
bool trials_build(TrialSetup *setup, ProgramBuild *builds, size_t count, Error *err) {
    size_t started = 0;
    for (ProgramBuild *build = builds; started < count; build++, started++) {
        build->executable = trials_new_path(setup, "");
        build->log = trials_new_path(setup, ".log");
        Command command = build_command(setup, build->paths, build->contracts, build->executable);

        int log = open(build->log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (log < 0) {
            fail(err, STATUS_BAD_INPUT, "cannot write %s: %s", build->log, strerror(errno));
            break;
        }

        build->compiler = process_start(&command, (int[]){-1, log, log, -1}, err);
        close(log);
        if (build->compiler < 0)
            break;
    }

    bool ok = started == count;
    for (const ProgramBuild *build = builds; build < builds + started; build++) {
        if (!ok)
            process_kill(build->compiler);
        Bytes messages;
        bool has_failed = process_wait(build->compiler);
        if (!has_failed || !ok)
            continue;
        ok = false;
        if (file_read(setup->arena, build->log, 1 << 30, &messages, err))
            fail(err, STATUS_COMPILE_FAILED, "%s did not build:\n%s", build->paths.items[0], end_of_output(messages));
    }
    return ok;
}

/* The metadata has only these figures, so the rest are the reference GPU's whether or not it is read back. */
static DeviceInfo device_from_log(const char *name, const double *figures) {
    DeviceInfo device = reference_gpu;
    snprintf(device.name, sizeof device.name, "%s", name);
    device.multiprocessors = (unsigned)figures[0];
    device.clock_mhz = (unsigned)figures[1];
    device.memory_bytes_per_second = usable_bandwidth * figures[2] * 1e9;
    device.l2_bytes = (uint64_t)figures[3];
    device.multiprocessor_registers = (unsigned)figures[4];
    device.multiprocessor_shared_bytes = (uint64_t)figures[5];
    return device;
}

static void read_log_line(Arena *arena, const char *line, ProgramRun *trial) {
    Strings words = split(arena, line, ' ');
    double numbers[7] = {0};
    for (size_t i = 1; i < MIN(words.count, COUNT(numbers)); i++)
        numbers[i] = strtod(words.items[i], NULL);

    if (starts_with(line, "copy ") && words.count == 5) {
        STRINGS_ADD(arena, &trial->copies, line + strlen("copy "));
    } else if (starts_with(line, "check ") && words.count > 4) {
        LIST_PUSH(arena, trial->checks,
                  (ArrayCheck){words.items[1], words.items[2], numbers[3], {words.items + 4, words.count - 4}});
    } else if (starts_with(line, "time ") && numbers[1] >= 0 && numbers[1] < MOST_SCOPES) {
        trial->times_us[(int)numbers[1]] = numbers[2];
        trial->registers[(int)numbers[1]] = (int)numbers[4];
    } else if (starts_with(line, "device ") && words.count > COUNT(numbers)) {
        Strings name = {words.items + COUNT(numbers), words.count - COUNT(numbers)};
        trial->device = device_from_log(strings_join(arena, name, " "), numbers + 1);
    }
}

ProgramRun *trials_run(TrialSetup *setup, const char *executable, const char *what, ProbeMode mode, Error *err) {
    Arena *arena = setup->arena;
    const char *log = trials_new_path(setup, ".log");
    Command command = {.timeout_seconds = setup->program->timeout_seconds};
    STRINGS_ADD(arena, &command.argv, executable);
    strings_add_all(arena, &command.argv, setup->program->arguments);

    STRINGS_ADD(arena, &command.environment, arena_format(arena, "LATHE_PROBE_LOG=%s", log), "LATHE_FUSE_TRACE=1");
    if (mode != LOG_COPIES)
        /* A kernel that is loaded at its first launch would have that in its time. */
        STRINGS_ADD(arena, &command.environment, "LATHE_PROBE_TIMES=1", "CUDA_MODULE_LOADING=EAGER");
    if (mode == TIME_UNFUSED)
        STRINGS_ADD(arena, &command.environment, "LATHE_PROBE_UNFUSED=1");

    ProgramRun *trial = NEW(arena, ProgramRun);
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
