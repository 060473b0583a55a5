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

static Strings child_environment(Arena *arena, Strings settings) {
    Strings all = {0};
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

/* Runs between fork and exec, where a threaded parent allows system calls only. Returns only on failure. */
static void become(const char *program, const Command *command, Strings environment, const int descriptors[4],
                   pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int moved[4];
    for (int i = 0; i < 4; i++) /* out of the way first, lest one dup2 replace the source of the next */
        moved[i] = descriptors[i] < 0 ? -1 : fcntl(descriptors[i], F_DUPFD_CLOEXEC, 4);
    for (int i = 0; i < 4; i++)
        if (moved[i] >= 0)
            dup2(moved[i], i);
    /* The sanitizer's shadow memory is past any limit. */
    if (command->memory_bytes && !(IS_SANITIZED && ends_with(program, "/bin/lathe")))
        setrlimit(RLIMIT_DATA, &(struct rlimit){command->memory_bytes, command->memory_bytes});
    if (!command->directory || chdir(command->directory) == 0)
        execve(program, (char *const *)command->argv.items, (char *const *)environment.items);
}

pid_t process_start(const Command *command, const int descriptors[4], Error *err) {
    Arena arena = {0};
    const char *name = command->argv.items[0], *program = find_program(&arena, name);
    pid_t child = -1, parent = getpid();
    int report[2], cause = ENOENT;
    if (program && pipe2(report, O_CLOEXEC) == 0) {
        Strings environment = child_environment(&arena, command->environment);
        if (program[0] != '/') /* not resolved further: a link's name can choose what a program does */
            program = path_join(&arena, path_absolute(&arena, "."), program);
        if ((child = fork()) == 0) {
            int report_end = fcntl(report[1], F_DUPFD_CLOEXEC, 4);
            become(program, command, environment, descriptors, parent);
            cause = errno;
            _exit(write(report_end, &cause, sizeof cause) < 0 ? 126 : 127);
        }
        cause = errno;
        close(report[1]);
        if (child > 0 && TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof cause)) > 0) {
            process_wait(child);
            child = -1;
        }
        close(report[0]);
    }
    errno = cause;
    if (child < 0)
        fail_errno(err, "cannot start %s", name);
    arena_free(&arena);
    return child;
}

int process_wait(pid_t child) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return 127;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Children stay in this process's group, so that Ctrl-C reaches them; their own children are found through /proc. */
void process_kill(pid_t child) {
    Arena arena = {0};
    kill(child, SIGSTOP);
    Strings threads = directory_entries(&arena, arena_format(&arena, "/proc/%d/task", child));
    LIST_EACH (thread, threads) {
        Error ignored;
        const char *list = file_read_text(&arena, path_join(&arena, *thread, "children"), 1 << 20, &ignored);
        char *rest;
        for (long descendant; list && (descendant = strtol(list, &rest, 10)) > 0; list = rest)
            process_kill((pid_t)descendant);
    }
    kill(child, SIGKILL);
    arena_free(&arena);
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

bool process_run(Arena *arena, const Command *command, Outcome *outcome, Error *err) {
    int output[2] = {-1, -1}, errors[2] = {-1, -1}, input = -1;
    bool ready = command->inherit_streams || (!pipe2(output, O_CLOEXEC) && !pipe2(errors, O_CLOEXEC) &&
                                              (input = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0);
    pid_t child = -1;
    if (ready)
        child = process_start(command, (int[]){input, output[1], errors[1], -1}, err);
    else
        fail_errno(err, "cannot start %s", command->argv.items[0]);
    close(input), close(output[1]), close(errors[1]);
    if (child > 0) {
        bool limited = command->timeout_seconds > 0;
        double deadline = clock_seconds() + (limited ? command->timeout_seconds : 1e12);
        Text texts[2] = {{.arena = arena}, {.arena = arena}};
        struct pollfd streams[2] = {{.fd = output[0], .events = POLLIN}, {.fd = errors[0], .events = POLLIN}};
        bool timed_out = !collect(streams, texts, deadline) || (limited && !ends_by(child, deadline));
        if (timed_out)
            process_kill(child);
        *outcome = (Outcome){process_wait(child),
                             timed_out,
                             {text_string(&texts[0]), texts[0].length},
                             {text_string(&texts[1]), texts[1].length}};
    }
    close(output[0]), close(errors[0]);
    return child > 0;
}
