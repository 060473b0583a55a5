/* Builds and runs the user's program: to measure its kernels, and to verify the fused one against it. nvcc builds
 * where there is an NVIDIA GPU, and `lathe cc` elsewhere. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "base/scratch.h"
#include "device/device.h"
#include "device/toolkit.h"
#include "fuse/analysis.h"
#include "fuse/stages/stages.h"

enum { MOST_SCOPES = 1024, MOST_PROGRAM_BYTES = 256 << 20 };

static const double usable_bandwidth = 0.9; /* of the memory's rated one */
static const double unrepeatable_tolerance = 1e-3;

typedef enum { LOG_COPIES, TIME_AS_WRITTEN, TIME_UNFUSED } Mode;

typedef struct {
    Arena *arena;
    const ProgramSpec *program;
    const char *directory, *nvcc;
    int files;
} Bench;

typedef struct {
    Strings paths;
    bool contracts; /* multiplies and adds */
    const char *executable, *log;
    pid_t compiler;
} Build;

/* What comparison.cuh found in one array, after one run of a region. */
typedef struct {
    const char *verdict; /* same, close, varies, differs or unknown */
    const char *array;
    double size_bytes;
    Strings kernels; /* the numbers of the region's new kernels */
} ArrayCheck;

typedef struct {
    Outcome outcome;
    Strings copies; /* each: bytes, hash, magnitude as floats, magnitude as doubles */
    LIST(ArrayCheck) checks;
    Gpu gpu;
    double times_us[MOST_SCOPES]; /* 0 for a scope that never ran */
    int registers[MOST_SCOPES];
} Trial;

static bool open_bench(Arena *arena, const ProgramSpec *program, Bench *bench, Error *err) {
    *bench = (Bench){arena, program, temporary_directory(arena, err)};
    if (file_exists("/dev/nvidiactl"))
        bench->nvcc = toolkit_program(arena, "nvcc");
    return bench->directory;
}

static const char *new_path(Bench *bench, const char *extension) {
    return arena_format(bench->arena, "%s/%d%s", bench->directory, ++bench->files, extension);
}

static const char *last_lines(Bytes text) {
    return text.size_bytes > 2000 ? text.data + text.size_bytes - 2000 : text.data;
}

static Command build_command(Bench *bench, Strings paths, bool contracts, const char *executable) {
    Arena *arena = bench->arena;
    Command command = {0};
    if (bench->nvcc)
        STRINGS_ADD(arena, &command.argv, bench->nvcc, "-arch=native");
    else
        STRINGS_ADD(arena, &command.argv, install_path(arena, "bin/lathe"), "cc");

    STRINGS_ADD(arena, &command.argv, "-O2", "-I.", "-include", install_path(arena, "share/lathe/fuse/probe.cuh"), "-o",
                executable);
    if (!contracts)
        STRINGS_ADD(arena, &command.argv, "-fmad=false");

    LIST_EACH (flag, bench->program->flags)
        if (starts_with(*flag, "--include="))
            STRINGS_ADD(arena, &command.argv, "-include", strchr(*flag, '=') + 1);
        else
            STRINGS_ADD(arena, &command.argv, *flag);

    LIST_EACH (path, paths)
        STRINGS_ADD(arena, &command.argv, **path == '-' ? arena_format(arena, "./%s", *path) : *path);
    strings_add_all(arena, &command.argv, bench->program->build_flags);
    return command;
}

/* Builds take far longer than the runs, so they all go at once. */
static bool build_all(Bench *bench, Build *builds, size_t count, Error *err) {
    size_t started = 0;
    for (Build *build = builds; started < count; build++, started++) {
        build->executable = new_path(bench, "");
        build->log = new_path(bench, ".log");
        Command command = build_command(bench, build->paths, build->contracts, build->executable);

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
    for (const Build *build = builds; build < builds + started; build++) {
        if (!ok)
            process_kill(build->compiler);
        Bytes messages;
        bool has_failed = process_wait(build->compiler);
        if (!has_failed || !ok)
            continue;
        ok = false;
        if (file_read(bench->arena, build->log, 1 << 30, &messages, err))
            fail(err, STATUS_COMPILE_FAILED, "%s did not build:\n%s", build->paths.items[0], last_lines(messages));
    }
    return ok;
}

static void read_log_line(Arena *arena, const char *line, Trial *trial) {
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
        trial->gpu = (Gpu){strings_join(arena, name, " "),
                           numbers[1],
                           numbers[2],
                           usable_bandwidth * numbers[3],
                           numbers[4],
                           numbers[5],
                           numbers[6],
                           default_gpu.launch_us};
    }
}

static Trial *run(Bench *bench, const char *executable, const char *what, Mode mode, Error *err) {
    Arena *arena = bench->arena;
    const char *log = new_path(bench, ".log");
    Command command = {.timeout_seconds = bench->program->timeout_seconds};
    STRINGS_ADD(arena, &command.argv, executable);
    strings_add_all(arena, &command.argv, bench->program->arguments);

    STRINGS_ADD(arena, &command.environment, arena_format(arena, "LATHE_PROBE_LOG=%s", log), "LATHE_FUSE_TRACE=1");
    if (mode != LOG_COPIES)
        /* A kernel that is loaded at its first launch would have that in its time. */
        STRINGS_ADD(arena, &command.environment, "LATHE_PROBE_TIMES=1", "CUDA_MODULE_LOADING=EAGER");
    if (mode == TIME_UNFUSED)
        STRINGS_ADD(arena, &command.environment, "LATHE_PROBE_UNFUSED=1");

    Trial *trial = NEW(arena, Trial);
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

static bool check_success(const Trial *trial, Error *err) {
    if (!trial)
        return false;
    if (trial->outcome.exit_code)
        return fail(err, STATUS_LAUNCH_FAILED, "the original program ended with status %d; does it need --args?\n%s",
                    trial->outcome.exit_code, last_lines(trial->outcome.errors));
    return true;
}

static void note_times(Region *region, Events sites, const Trial *trial) {
    LIST_EACH (launch, region->launches)
        for (size_t id = 0; id < MIN(sites.count, MOST_SCOPES); id++)
            if (is_same_site(sites.items[id], (*launch)->event)) {
                (*launch)->measured_us = trial->times_us[id];
                (*launch)->registers = trial->registers[id];
            }
}

bool fusion_measure(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    Bench bench;
    if (!open_bench(arena, &fusion->program, &bench, err))
        return false;

    if (!bench.nvcc)
        return fail(err, STATUS_BAD_INPUT,
                    "--measure needs an NVIDIA GPU and nvcc; without it, times are projected for %s", default_gpu.name);

    Events sites = {0};
    Strings paths = {0};
    Outputs outputs = emit_timed_program(&fusion->application, &sites);
    LIST_EACH (output, outputs) {
        STRINGS_ADD(arena, &paths, new_path(&bench, ".cu"));
        if (!file_write(paths.items[paths.count - 1], output->text.data, output->text.size_bytes, err))
            return false;
    }

    Build timed = {paths, .contracts = true};
    if (!build_all(&bench, &timed, 1, err))
        return false;
    const Trial *trial = run(&bench, timed.executable, "the program", TIME_AS_WRITTEN, err);
    if (!check_success(trial, err))
        return false;

    if (trial->gpu.name)
        fusion->gpu = trial->gpu;
    fusion->is_measured = trial->gpu.name;

    for (size_t i = 0; i < fusion->application.regions.count; i++) {
        note_times(fusion->application.regions.items[i], sites, trial);
        note_times(fusion->alternatives.items[i], sites, trial);
    }
    return true;
}

static bool are_close(Arena *arena, const char *a, const char *b) {
    Strings x = split(arena, a, ' '), y = split(arena, b, ' ');
    for (size_t i = 2; i < 4 && equal(x.items[0], y.items[0]); i++) {
        double expected = strtod(x.items[i], NULL), found = strtod(y.items[i], NULL);
        if (isfinite(expected) && fabs(found - expected) <= unrepeatable_tolerance * expected)
            return true;
    }
    return false;
}

/* `again` is a second run of the original, which shows what is not repeatable anyway. */
static bool compare_copies(Arena *arena, const Trial *original, const Trial *again, const Trial *fused, Text *report,
                           Error *err) {
    size_t count = original->copies.count, loose = 0;
    double bytes = 0;

    if (fused->copies.count != count)
        return fail(err, STATUS_CHECK_FAILED,
                    "the fused program copies to the host %zu times, and the original %zu times", fused->copies.count,
                    count);

    for (size_t i = 0; i < count; i++) {
        const char *expected = original->copies.items[i], *found = fused->copies.items[i];
        bool is_repeatable = i < again->copies.count && equal(expected, again->copies.items[i]);
        bytes += strtod(expected, NULL);
        loose += !equal(expected, found);
        if (!equal(expected, found) && (is_repeatable || !are_close(arena, expected, found)))
            return fail(err, STATUS_CHECK_FAILED,
                        "the fused program's results differ, first in copy %zu of %zu to the host (%.0f bytes)", i + 1,
                        count, strtod(expected, NULL));
    }
    bool is_one = count - loose == 1;
    text_format(report, "%zu cop%s to the host (%s) %s bit for bit\n", count - loose, is_one ? "y" : "ies",
                format_bytes(arena, (uint64_t)bytes), is_one ? "agrees" : "agree");
    if (loose)
        text_format(report, "%zu more differ between runs of the original too, and agree in magnitude to %g\n", loose,
                    unrepeatable_tolerance);
    return true;
}

static bool compare_output(Arena *arena, const Trial *original, const Trial *again, const Trial *fused, Text *report,
                           Error *err) {
    Strings expected = split(arena, original->outcome.output.data, '\n'),
            second = split(arena, again->outcome.output.data, '\n');
    Strings found = split(arena, fused->outcome.output.data, '\n');

    size_t compared = 0;
    for (size_t i = 0; i < MAX(expected.count, found.count); i++) {
        const char *line = i < expected.count ? expected.items[i] : "";
        const char *other = i < found.count ? found.items[i] : "";
        if (i < second.count && !equal(line, second.items[i]))
            continue;
        if (!equal(line, other))
            return fail(err, STATUS_CHECK_FAILED, "the fused program prints '%s' on line %zu, and the original '%s'",
                        other, i + 1, line);
        compared += *line != '\0';
    }
    if (compared)
        text_format(report, "the programs print the same in the %zu lines that are repeatable\n", compared);
    return true;
}

/* The numbers of the new kernels that are turned on. */
static bool find_switches(Arena *arena, Strings paths, Strings *numbers, Error *err) {
    static const char prefix[] = "\n#define LATHE_FUSED_";
    LIST_EACH (path, paths) {
        const char *text = file_read_text(arena, *path, MOST_PROGRAM_BYTES, err);
        if (!text)
            return false;

        for (const char *at = strstr(text, prefix); at; at = strstr(at, prefix)) {
            at += strlen(prefix);
            size_t length = strspn(at, "0123456789");
            if (!starts_with(at + length, " 0"))
                STRINGS_ADD(arena, numbers, arena_copy(arena, at, length));
        }
    }
    return true;
}

/* Reports on what one new kernel's region wrote. If that was not all compared, adds the kernel to `unverified`. */
static bool judge_kernel(Arena *arena, const Trial *trial, const char *number, Strings *unverified, Text *report,
                         Error *err) {
    Strings exact = {0}, close = {0}, missed = {0};
    LIST_EACH (check, trial->checks) {
        if (!strings_contain(check->kernels, number))
            continue;
        if (equal(check->verdict, "differs"))
            return fail(err, STATUS_CHECK_FAILED,
                        "the fused program's results differ: after fused_%s, '%s' does not hold what the original "
                        "launches write",
                        number, check->array);

        Strings *list = &missed;
        if (equal(check->verdict, "same"))
            list = &exact;
        else if (equal(check->verdict, "close"))
            list = &close;
        if (!strings_contain(*list, check->array))
            STRINGS_ADD(arena, list, check->array);
    }

    if (exact.count)
        text_format(report, "fused_%s writes %s as the original launches do, bit for bit\n", number,
                    strings_join(arena, exact, ", "));
    if (close.count)
        text_format(report, "fused_%s writes %s, which atomic operations sum, to within %g of the largest element\n",
                    number, strings_join(arena, close, ", "), unrepeatable_tolerance);

    if (missed.count)
        STRINGS_ADD(arena, unverified,
                    arena_format(arena,
                                 "fused_%s writes %s, which varies between runs or is not from an allocation that the "
                                 "program makes itself",
                                 number, strings_join(arena, missed, ", ")));
    else if (!exact.count && !close.count)
        STRINGS_ADD(arena, unverified,
                    arena_format(arena,
                                 "fused_%s stored nothing in this run, outside of graphs; choose --args that reach it",
                                 number));
    return true;
}

static void report_fallback(const Trial *fused, Text *report) {
    static const char prefix[] = "[UNFUSED] ";
    const char *line = strstr(fused->outcome.errors.data, prefix);
    if (line)
        text_format(report, "note: in this run %.*s\n", (int)(strcspn(line, "\n") - strlen(prefix)),
                    line + strlen(prefix));
}

/* What reaches the host shows faults in the new host code, which a comparison of the kernels alone would miss. */
static bool compare_ends(Bench *bench, const char *original, const Trial *first, const Trial *fused, Text *report,
                         Error *err) {
    Arena *arena = bench->arena;
    bool is_same = equal(first->outcome.output.data, fused->outcome.output.data);
    if (first->copies.count)
        is_same = equal(strings_join(arena, first->copies, ","), strings_join(arena, fused->copies, ","));

    const Trial *again = is_same ? first : run(bench, original, "the original program", LOG_COPIES, err);
    if (!again)
        return false;
    if (first->copies.count)
        return compare_copies(arena, first, again, fused, report, err);
    return compare_output(arena, first, again, fused, report, err);
}

static bool compare_programs(Bench *bench, const Build *original, const Build *fused, Strings *unverified, Text *report,
                             Error *err) {
    Strings switches = {0};
    if (!find_switches(bench->arena, fused->paths, &switches, err))
        return false;

    const Trial *first = run(bench, original->executable, "the original program", LOG_COPIES, err);
    if (!check_success(first, err))
        return false;
    const Trial *result = run(bench, fused->executable, "the fused program", LOG_COPIES, err);
    if (!result)
        return false;
    if (result->outcome.exit_code)
        return fail(err, STATUS_CHECK_FAILED, "the fused program ended with status %d\n%s", result->outcome.exit_code,
                    last_lines(result->outcome.errors));

    report_fallback(result, report);
    LIST_EACH (number, switches)
        if (!judge_kernel(bench->arena, result, *number, unverified, report, err))
            return false;
    if (!compare_ends(bench, original->executable, first, result, report, err))
        return false;

    if (!switches.count)
        text_add(report, "no new kernel is turned on, so there is none to compare\n");
    else if (!unverified->count)
        text_add(report, "verified, with -fmad=false\n");
    return true;
}

static bool turn_off(Arena *arena, Strings paths, int number, Error *err) {
    const char *line = arena_format(arena, "\n#define LATHE_FUSED_%d 1", number);
    LIST_EACH (path, paths) {
        Bytes text;
        if (!file_read(arena, *path, MOST_PROGRAM_BYTES, &text, err))
            return false;
        char *at = strstr(text.data, line);
        if (!at)
            continue;

        at[strlen(line) - 1] = '0';
        if (!file_write(*path, text.data, text.size_bytes, err))
            return false;
    }
    return true;
}

static bool time_kernels(Bench *bench, const Build *build, Text *report, Error *err) {
    Arena *arena = bench->arena;
    const Trial *fused = run(bench, build->executable, "the fused program", TIME_AS_WRITTEN, err);
    if (!fused)
        return false;
    const Trial *unfused = run(bench, build->executable, "the fused program", TIME_UNFUSED, err);
    if (!unfused)
        return false;

    for (int id = 0; id < MOST_SCOPES; id++) {
        double new_us = fused->times_us[id], old_us = unfused->times_us[id];
        if (new_us <= 0 || old_us <= 0)
            continue;

        bool is_slower = new_us > old_us;
        text_format(report, "fused_%d: %s against %s on %s, %.2fx%s\n", id, format_duration(arena, new_us * 1e3),
                    format_duration(arena, old_us * 1e3), fused->gpu.name ? fused->gpu.name : "the device",
                    old_us / new_us, is_slower ? ": dropped" : "");

        if (is_slower && !turn_off(arena, build->paths, id, err))
            return false;
    }
    return true;
}

static bool has_gpu(void) {
    DeviceInfo info;
    Error ignored;
    return device_select(ANY_DEVICE, LANGUAGE_CUDA, &info, &ignored) && info.is_gpu;
}

bool fusion_verify(Arena *arena, const ProgramSpec *program, Strings new_paths, Text *report, Error *err) {
    Bench bench;
    if (!open_bench(arena, program, &bench, err))
        return false;
    bool is_timed = bench.nvcc || has_gpu();
    Build builds[] = {{program->paths}, {new_paths}, {new_paths, .contracts = true}};
    if (!build_all(&bench, builds, is_timed ? 3 : 2, err))
        return false;

    Strings unverified = {0};
    if (!compare_programs(&bench, &builds[0], &builds[1], &unverified, report, err))
        return false;

    if (!is_timed)
        text_add(report, "not timed: there is no GPU here, and times on the CPU say nothing of one\n");
    else if (!time_kernels(&bench, &builds[2], report, err))
        return false;
    return !unverified.count || fail(err, STATUS_BAD_INPUT, "some new kernels could not be checked: %s",
                                     strings_join(arena, unverified, "; "));
}
