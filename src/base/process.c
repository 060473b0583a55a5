#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

const char *find_program(Arena *arena, const char *name) {
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? name : NULL;

    const char *search = getenv("PATH");
    Strings directories = split(arena, search ? search : "/usr/local/bin:/usr/bin:/bin", ':');
    LIST_EACH (directory, directories) {
        const char *path = arena_format(arena, "%s/%s", **directory ? *directory : ".", name);
        if (access(path, X_OK) == 0 && !is_directory(path))
            return path;
    }
    return NULL;
}

unsigned processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

/* The sanitizer's shadow memory is past any limit of the kernel's, so the sanitizer is asked to keep one. */
static bool limits_itself(const char *program) {
    return IS_SANITIZED && ends_with(program, "/bin/lathe");
}

static Strings child_environment(Arena *arena, const char *program, const Command *command) {
    Strings settings = {0}, all = {0};
    strings_add_all(arena, &settings, command->environment);

    /* What was preloaded for this process may be a sanitizer, which cannot map its shadow memory under a limit. */
    if (command->memory_bytes)
        LIST_PUSH(arena, settings, "LD_PRELOAD=");
    if (command->memory_bytes && limits_itself(program))
        LIST_PUSH(arena, settings,
                  arena_format(arena, "ASAN_OPTIONS=%s:hard_rss_limit_mb=%zu",
                               getenv("ASAN_OPTIONS") ? getenv("ASAN_OPTIONS") : "", command->memory_bytes >> 20));

    strings_add_all(arena, &all, settings);
    for (char **inherited = environ; *inherited; inherited++) {
        bool replaced = false;
        LIST_EACH (setting, settings)
            replaced |= strncmp(*setting, *inherited, strcspn(*setting, "=") + 1) == 0;
        if (!replaced)
            LIST_PUSH(arena, all, *inherited);
    }
    return all;
}

/* How a child ends with its parent. A parent-death signal follows the thread that forked, and misses the child's own
 * children; a pipe whose writing end only the parent holds has neither fault. */
typedef struct {
    int pipe_end;     /* -1: use the parent-death signal */
    bool whole_group; /* also all that the child starts, by SIGTERM, which lets a compiler remove its partial files */
} Lifeline;

/* Has Linux signal this process once the pipe's other end closes. */
static void hang_on_lifeline(Lifeline lifeline) {
    if (lifeline.whole_group) {
        setpgid(0, 0);
        signal(SIGTERM, SIG_DFL);
    }

    fcntl(lifeline.pipe_end, F_SETOWN, lifeline.whole_group ? -getpid() : getpid());
    fcntl(lifeline.pipe_end, F_SETSIG, lifeline.whole_group ? SIGTERM : SIGKILL);
    fcntl(lifeline.pipe_end, F_SETFL, O_ASYNC);
    fcntl(lifeline.pipe_end, F_DUPFD, 10); /* a copy that survives exec */
}

/* Runs between fork and exec, where a threaded parent allows system calls only. Returns only on failure. */
static void exec_child(const char *program, const Command *command, Strings environment, const int descriptors[4],
                       Lifeline lifeline, pid_t parent) {
    if (lifeline.pipe_end >= 0)
        hang_on_lifeline(lifeline);
    else
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return;

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* Out of the way first, so that one dup2 cannot replace the source of the next. */
    int moved[4];
    for (int i = 0; i < 4; i++)
        moved[i] = descriptors[i] < 0 ? -1 : fcntl(descriptors[i], F_DUPFD_CLOEXEC, 4);
    for (int i = 0; i < 4; i++)
        if (moved[i] >= 0)
            dup2(moved[i], i);

    if (command->memory_bytes && !limits_itself(program))
        setrlimit(RLIMIT_DATA, &(struct rlimit){command->memory_bytes, command->memory_bytes});
    if (command->directory && chdir(command->directory) != 0)
        return;
    execve(program, (char *const *)command->argv.items, (char *const *)environment.items);
}

/* Returns -1 with errno set if the fork or the exec fails. The child reports the latter through a pipe. */
static pid_t fork_and_exec(const char *program, const Command *command, Strings environment, const int descriptors[4],
                           Lifeline lifeline) {
    int report[2];
    if (pipe2(report, O_CLOEXEC))
        return -1;

    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        int report_end = fcntl(report[1], F_DUPFD_CLOEXEC, 4);
        exec_child(program, command, environment, descriptors, lifeline, parent);
        int cause = errno;
        _exit(write(report_end, &cause, sizeof cause) < 0 ? 126 : 127);
    }

    int cause = errno;
    close(report[1]);
    if (child > 0 && TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof cause)) > 0) {
        process_wait(child);
        child = -1;
    }

    close(report[0]);
    errno = cause;
    return child;
}

static pid_t start(const Command *command, const int descriptors[4], Lifeline lifeline, Error *err) {
    Arena arena = {0};
    const char *name = command->argv.items[0], *program = find_program(&arena, name);

    pid_t child = -1;
    errno = ENOENT;
    if (program) {
        Strings environment = child_environment(&arena, program, command);
        if (program[0] != '/') /* not resolved further: a link's name can choose what a program does */
            program = path_join(&arena, path_absolute(&arena, "."), program);
        child = fork_and_exec(program, command, environment, descriptors, lifeline);
    }

    if (child < 0)
        fail_errno(err, "cannot start %s", name);
    arena_free(&arena);
    return child;
}

pid_t process_start(const Command *command, const int descriptors[4], Error *err) {
    return start(command, descriptors, (Lifeline){.pipe_end = -1}, err);
}

pid_t process_start_tied(const Command *command, const int descriptors[4], int *lifeline, Error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) {
        fail_errno(err, "cannot start %s", command->argv.items[0]);
        return -1;
    }

    pid_t child = start(command, descriptors, (Lifeline){ends[0], command->ties_descendants}, err);
    close(ends[0]);
    if (child < 0)
        close(ends[1]);
    else
        *lifeline = ends[1];
    return child;
}

int process_wait(pid_t child) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return 127;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void each_child(pid_t parent, void (*visit)(pid_t child)) {
    Arena arena = {0};
    Strings threads = directory_entries(&arena, arena_format(&arena, "/proc/%d/task", parent));
    LIST_EACH (thread, threads) {
        Error ignored;
        const char *list = file_read_text(&arena, path_join(&arena, *thread, "children"), 1 << 20, &ignored);
        char *rest;
        for (long child; list && (child = strtol(list, &rest, 10)) > 0; list = rest)
            visit((pid_t)child);
    }
    arena_free(&arena);
}

void process_kill(pid_t child) {
    kill(child, SIGSTOP);
    each_child(child, process_kill);
    kill(child, SIGKILL);
}

static void ask_to_end(pid_t child) {
    kill(child, SIGTERM);
}

void process_end_children(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    each_child(getpid(), ask_to_end);
    for (double deadline = clock_seconds() + 2; waitpid(-1, NULL, WNOHANG) >= 0 && clock_seconds() < deadline;)
        usleep(1000);
    each_child(getpid(), process_kill);
}

/* Collects both streams until they close. Returns false if the deadline comes first. */
static bool collect(struct pollfd streams[2], Text texts[2], double deadline) {
    enum { MOST_KEPT_BYTES = 1 << 30 };
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        double left_seconds = deadline - clock_seconds();
        if (left_seconds <= 0)
            return false;
        if (poll(streams, 2, (int)MIN(left_seconds * 1000 + 1, 1e6)) <= 0)
            continue;

        for (int i = 0; i < 2; i++) {
            char chunk[1 << 16];
            if (!streams[i].revents)
                continue;
            ssize_t got = TEMP_FAILURE_RETRY(read(streams[i].fd, chunk, sizeof chunk));
            if (got <= 0)
                streams[i].fd = -1;
            else if (texts[i].length < MOST_KEPT_BYTES)
                text_add_bytes(&texts[i], chunk, (size_t)got);
        }
    }
    return true;
}

static bool ends_by(pid_t child, double deadline) {
    for (useconds_t pause = 100; clock_seconds() < deadline; pause = MIN(2 * pause, 20000)) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid)
            return true;
        usleep(pause);
    }
    return false;
}

/* Collects the child's two streams, and kills it at the time limit. */
static Outcome await_outcome(Arena *arena, pid_t child, int output, int errors, double timeout_seconds) {
    bool is_limited = timeout_seconds > 0;
    double deadline = clock_seconds() + (is_limited ? timeout_seconds : 1e12);
    Text texts[2] = {{.arena = arena}, {.arena = arena}};
    struct pollfd streams[2] = {{.fd = output, .events = POLLIN}, {.fd = errors, .events = POLLIN}};

    bool is_in_time = collect(streams, texts, deadline);
    if (is_in_time && is_limited)
        is_in_time = ends_by(child, deadline);
    if (!is_in_time)
        process_kill(child);

    return (Outcome){.exit_code = process_wait(child),
                     .timed_out = !is_in_time,
                     .output = {text_string(&texts[0]), texts[0].length},
                     .errors = {text_string(&texts[1]), texts[1].length}};
}

bool process_run(Arena *arena, const Command *command, Outcome *outcome, Error *err) {
    int output[2] = {-1, -1}, errors[2] = {-1, -1}, lifeline[2] = {-1, -1}, input = -1;
    bool is_ready = true;
    if (!command->inherit_streams) {
        input = open("/dev/null", O_RDONLY | O_CLOEXEC);
        is_ready = input >= 0 && !pipe2(output, O_CLOEXEC) && !pipe2(errors, O_CLOEXEC) && !pipe2(lifeline, O_CLOEXEC);
    }

    pid_t child = -1;
    if (is_ready)
        child = start(command, (int[]){input, output[1], errors[1], -1}, (Lifeline){lifeline[0], true}, err);
    else
        fail_errno(err, "cannot start %s", command->argv.items[0]);
    close(input), close(output[1]), close(errors[1]), close(lifeline[0]);

    if (child > 0)
        *outcome = await_outcome(arena, child, output[0], errors[0], command->timeout_seconds);
    close(output[0]), close(errors[0]), close(lifeline[1]);
    return child > 0;
}

/* The terminal sends the first two to the child as well. The others may have been sent to this process alone, as by a
 * job scheduler that wants the child to save its work. */
static const int childs_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t handed_child, early_signal;

static void pass_on(int signal_number) {
    if (signal_number == SIGINT || signal_number == SIGQUIT)
        return;

    int cause = errno;
    if (handed_child > 0)
        kill(handed_child, signal_number);
    else
        early_signal = signal_number;
    errno = cause;
}

bool process_hand_over(Arena *arena, Command command, Outcome *outcome, Error *err) {
    /* A signal that is ignored, as under nohup, stays so for the child. A handler is not handed down. */
    struct sigaction earlier[COUNT(childs_signals)], passing = {.sa_handler = pass_on, .sa_flags = SA_RESTART};
    early_signal = 0;
    for (size_t i = 0; i < COUNT(childs_signals); i++) {
        sigaction(childs_signals[i], NULL, &earlier[i]);
        if (earlier[i].sa_handler != SIG_IGN)
            sigaction(childs_signals[i], &passing, NULL);
    }

    pid_t child = process_start(&command, (int[]){-1, -1, -1, -1}, err);
    if (child > 0) {
        handed_child = child;
        if (early_signal)
            kill(child, early_signal);
        *outcome = await_outcome(arena, child, -1, -1, command.timeout_seconds);
        handed_child = 0;
    }

    for (size_t i = 0; i < COUNT(childs_signals); i++)
        sigaction(childs_signals[i], &earlier[i], NULL);
    return child > 0;
}
