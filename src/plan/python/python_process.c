#include "plan/python/python_process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/channel.h"

enum { ANSWER_SECONDS = 600, EXIT_SECONDS = 5, SHOWN_OUTPUT_BYTES = 2000 };

typedef struct PythonProcess {
    struct PythonProcess *next;
    char *file;           /* "" for data files */
    pthread_mutex_t lock; /* held from a request to its reply */
    Channel channel;      /* its descriptor is -1 while there is no connection; a served socket has no child */
    int output;           /* a file in memory with what a child has printed since the latest request, or -1 */
} PythonProcess;

static struct {
    pthread_mutex_t lock;
    size_t holders;
    unsigned long number;
    PythonProcess *processes;
} session = {PTHREAD_MUTEX_INITIALIZER};

Strings python_command(Arena *arena, const char *module) {
    const char *chosen = getenv("LATHE_PYTHON");
    Strings argv = {0};
    STRINGS_ADD(arena, &argv, chosen && *chosen ? chosen : "python3", "-B",
                install_path(arena, "share/lathe/python/run_lathe.py"), module);
    return argv;
}

bool python_is_served(const char *path) {
    struct stat info;
    return has_extension(path, ".py") && stat(path, &info) == 0 && S_ISSOCK(info.st_mode);
}

static bool connect_to_interpreter(PythonProcess *process, Error *err) {
    /* A socket's address has room for only 107 bytes of path. */
    struct sockaddr_un address = {AF_UNIX};
    int file = open(process->file, O_PATH | O_CLOEXEC);
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    if (strlen(process->file) < sizeof address.sun_path)
        snprintf(address.sun_path, sizeof address.sun_path, "%s", process->file);

    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = connect(descriptor, (const struct sockaddr *)&address, sizeof address) == 0;
    if (ok) {
        process->channel = (Channel){.descriptor = descriptor};
    } else {
        fail_errno(err, "cannot reach the Python process");
        close(descriptor);
    }
    close(file);
    return ok;
}

static bool start_child(PythonProcess *process, Error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail_errno(err, "cannot start Python");

    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    process->output = memfd_create("python output", MFD_CLOEXEC);
    fcntl(process->output, F_SETFL, O_APPEND);

    Arena arena = {0};
    Command command = {.argv = python_command(&arena, "lathe._serving.file_server"), .ties_descendants = true};
    Channel channel = {.descriptor = ends[0]};
    int descriptors[] = {input, process->output, process->output, ends[1]};
    channel.child = process_start_tied(&command, descriptors, &channel.lifeline, err);
    arena_free(&arena);
    close(input);
    close(ends[1]);

    if (channel.child < 0) {
        close(ends[0]);
        return false;
    }
    process->channel = channel;
    return true;
}

static void disconnect(PythonProcess *process) {
    if (process->channel.child)
        channel_close(&process->channel, true);
    else if (process->channel.descriptor >= 0)
        close(process->channel.descriptor);
    if (process->output >= 0)
        close(process->output);

    process->channel = (Channel){.descriptor = -1};
    process->output = -1;
}

/* A child gets time to end by itself, since the user's code may have files to flush. */
static void end_processes(void) {
    for (PythonProcess *process = session.processes; process; process = process->next)
        if (process->channel.child)
            shutdown(process->channel.descriptor, SHUT_WR);

    while (session.processes) {
        PythonProcess *process = session.processes;
        session.processes = process->next;

        Arena arena = {0};
        json_t *unexpected;
        if (process->channel.child)
            channel_receive(&arena, &process->channel, EXIT_SECONDS, &unexpected);
        arena_free(&arena);

        disconnect(process);
        free(process->file);
        free(process);
    }
}

static void release_session(void *unused) {
    (void)unused;
    pthread_mutex_lock(&session.lock);
    if (--session.holders == 0) {
        end_processes();
        session.number++;
    }
    pthread_mutex_unlock(&session.lock);
}

void python_hold_session(Arena *holder) {
    pthread_mutex_lock(&session.lock);
    session.holders++;
    pthread_mutex_unlock(&session.lock);
    arena_defer(holder, release_session, NULL);
}

unsigned long python_session_number(void) {
    pthread_mutex_lock(&session.lock);
    unsigned long number = session.number;
    pthread_mutex_unlock(&session.lock);
    return number;
}

static const char *latest_output(Arena *arena, const PythonProcess *process) {
    if (process->output < 0)
        return "";

    off_t size_bytes = lseek(process->output, 0, SEEK_END);
    char *tail = arena_alloc(arena, SHOWN_OUTPUT_BYTES + 1);
    ssize_t got = pread(process->output, tail, SHOWN_OUTPUT_BYTES, MAX(size_bytes - SHOWN_OUTPUT_BYTES, 0));
    return got > 0 ? arena_format(arena, "; it printed:\n%s", trimmed(arena, tail, (size_t)got)) : "";
}

static bool fail_unanswered(Arena *arena, PythonProcess *process, ChannelEvent event, Error *err) {
    if (!process->channel.child)
        return fail(err, STATUS_LAUNCH_FAILED, "the Python process ended before it gave an answer");

    int exit_code = channel_close(&process->channel, event == CHANNEL_TIMED_OUT);
    const char *output = latest_output(arena, process);
    if (event == CHANNEL_TIMED_OUT)
        return fail_as(err, STATUS_BAD_INPUT, ERROR_TIMED_OUT, "it did not finish within 10 minutes%s", output);
    if (exit_code > 128)
        return fail(err, STATUS_BAD_INPUT, "Python was ended by a signal (%s)%s", strsignal(exit_code - 128), output);
    return fail(err, STATUS_BAD_INPUT, "Python exited with code %d before it gave an answer%s", exit_code, output);
}

static bool exchange(Arena *arena, PythonProcess *process, const json_t *request, json_t **reply, Error *err) {
    if (process->channel.descriptor < 0) {
        bool ok = python_is_served(process->file) ? connect_to_interpreter(process, err) : start_child(process, err);
        if (!ok) {
            disconnect(process);
            return false;
        }
    }

    /* The user's own interpreter may stand in a debugger, and Ctrl-C reaches it. */
    channel_send(&process->channel, request);
    ChannelEvent event = channel_receive(arena, &process->channel, process->channel.child ? ANSWER_SECONDS : -1, reply);
    if (event != CHANNEL_MESSAGE) {
        fail_unanswered(arena, process, event, err);
        disconnect(process);
        return false;
    }

    const char *problem = json_get_string(*reply, "error");
    if (problem)
        return fail(err, STATUS_BAD_INPUT, "%s%s", problem, latest_output(arena, process));
    if (process->output >= 0 && ftruncate(process->output, 0))
        return fail_errno(err, "cannot discard what Python printed");
    return true;
}

/* It stays in the session's list until the session ends. */
static PythonProcess *process_for(const char *file) {
    pthread_mutex_lock(&session.lock);
    PythonProcess *process = session.processes;
    while (process && !equal(process->file, file))
        process = process->next;

    if (!process) {
        process = must_allocate(sizeof *process);
        *process = (PythonProcess){session.processes, must_allocate(strlen(file) + 1), PTHREAD_MUTEX_INITIALIZER,
                                   .channel.descriptor = -1, .output = -1};
        memcpy(process->file, file, strlen(file));
        session.processes = process;
    }
    pthread_mutex_unlock(&session.lock);
    return process;
}

void python_start_early(Arena *holder, const char *path) {
    python_hold_session(holder);
    PythonProcess *process = process_for(path[0] == '/' ? path : path_absolute(holder, path));
    Error ignored;

    pthread_mutex_lock(&process->lock);
    if (process->channel.descriptor < 0 && !python_is_served(path) && !start_child(process, &ignored))
        disconnect(process);
    pthread_mutex_unlock(&process->lock);
}

bool python_ask(Arena *arena, const json_t *request, json_t **reply, Error *err) {
    const char *file = json_get_string(request, "file");
    if (file && file[0] != '/')
        file = path_absolute(arena, file);
    *reply = NULL;
    python_hold_session(arena);

    PythonProcess *process = process_for(file ? file : "");
    pthread_mutex_lock(&process->lock);
    bool ok = exchange(arena, process, request, reply, err);
    pthread_mutex_unlock(&process->lock);
    return ok;
}
