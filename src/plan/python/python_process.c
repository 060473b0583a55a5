#include "plan/python/python_process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"

enum { ANSWER_SECONDS = 600, EXIT_SECONDS = 5, SHOWN_OUTPUT_BYTES = 2000 };

typedef struct PythonProcess {
    struct PythonProcess *next;
    char *file; /* "" for data files */
    Channel channel;
    int output; /* a file in memory, with what it has printed since the latest request */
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

static PythonProcess *start_process(const char *file, Error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        fail_errno(err, "cannot start Python");
        return NULL;
    }

    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = memfd_create("python output", MFD_CLOEXEC);
    fcntl(output, F_SETFL, O_APPEND);

    Arena arena = {0};
    Command command = {.argv = python_command(&arena, "lathe._serving.file_server"), .ties_descendants = true};
    Channel channel = {.descriptor = ends[0]};
    channel.child = process_start_tied(&command, (int[]){input, output, output, ends[1]}, &channel.lifeline, err);
    arena_free(&arena);
    close(input);
    close(ends[1]);
    if (channel.child < 0) {
        close(output);
        close(ends[0]);
        return NULL;
    }

    PythonProcess *process = must_allocate(sizeof *process);
    *process = (PythonProcess){session.processes, must_allocate(strlen(file) + 1), channel, output};
    memcpy(process->file, file, strlen(file));
    session.processes = process;
    return process;
}

static void remove_process(PythonProcess *process) {
    PythonProcess **link = &session.processes;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;

    channel_close(&process->channel, true);
    close(process->output);
    free(process->file);
    free(process);
}

/* A process gets time to end by itself, since the user's code may have files to flush. */
static void end_processes(void) {
    for (PythonProcess *process = session.processes; process; process = process->next)
        shutdown(process->channel.descriptor, SHUT_WR);

    while (session.processes) {
        Arena arena = {0};
        json_t *unexpected;
        channel_receive(&arena, &session.processes->channel, EXIT_SECONDS, &unexpected);
        arena_free(&arena);
        remove_process(session.processes);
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
    off_t size_bytes = lseek(process->output, 0, SEEK_END);
    char *tail = arena_alloc(arena, SHOWN_OUTPUT_BYTES + 1);
    ssize_t got = pread(process->output, tail, SHOWN_OUTPUT_BYTES, MAX(size_bytes - SHOWN_OUTPUT_BYTES, 0));
    return got > 0 ? arena_format(arena, "; it printed:\n%s", trimmed(arena, tail, (size_t)got)) : "";
}

static bool exchange(Arena *arena, PythonProcess *process, const json_t *request, json_t **reply, Error *err) {
    channel_send(&process->channel, request);
    ChannelEvent event = channel_receive(arena, &process->channel, ANSWER_SECONDS, reply);
    if (event == CHANNEL_MESSAGE) {
        const char *problem = json_get_string(*reply, "error");
        if (problem)
            return fail(err, STATUS_BAD_INPUT, "%s%s", problem, latest_output(arena, process));
        return ftruncate(process->output, 0) == 0 || fail_errno(err, "cannot discard what Python printed");
    }

    int exit_code = channel_close(&process->channel, event == CHANNEL_TIMED_OUT);
    const char *output = latest_output(arena, process);
    remove_process(process);
    if (event == CHANNEL_TIMED_OUT)
        return fail_as(err, STATUS_BAD_INPUT, ERROR_TIMED_OUT, "it did not finish within 10 minutes%s", output);
    if (exit_code > 128)
        return fail(err, STATUS_BAD_INPUT, "Python was ended by a signal (%s)%s", strsignal(exit_code - 128), output);
    return fail(err, STATUS_BAD_INPUT, "Python exited with code %d before it gave an answer%s", exit_code, output);
}

bool python_ask(Arena *arena, const json_t *request, json_t **reply, Error *err) {
    const char *file = json_get_string(request, "file");
    file = file ? path_absolute(arena, file) : "";
    *reply = NULL;
    python_hold_session(arena);

    pthread_mutex_lock(&session.lock);
    PythonProcess *process = session.processes;
    while (process && !equal(process->file, file))
        process = process->next;
    if (!process)
        process = start_process(file, err);
    bool ok = process && exchange(arena, process, request, reply, err);
    pthread_mutex_unlock(&session.lock);
    return ok;
}
