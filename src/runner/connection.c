#include "runner/connection.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* An OpenCL driver compiles inside the worker, where a limit on address space would break the driver itself. */
#define MOST_BUILD_BYTES ((uint64_t)4 << 30)
#define MEMORY_POLL_SECONDS 0.1

bool connection_start(Connection *connection, Error *err) {
    if (connection->settings.in_process && !connection->engine)
        connection->engine = engine_open(connection->settings.device, NULL);
    /* A device's work goes through one queue, and each further one slows the CUDA driver's start and exit. */
    const char *one_queue[] = {"CUDA_DEVICE_MAX_CONNECTIONS=1", NULL};
    Command settings = {
        .environment = {one_queue, connection->settings.one_queue && !getenv("CUDA_DEVICE_MAX_CONNECTIONS")}};
    return connection->engine || connection->channel.child ||
           channel_start(&connection->channel, "worker", &settings, err);
}

static int end_worker(Connection *connection, bool kills) {
    connection->generation++;
    return channel_close(&connection->channel, kills);
}

bool connection_replace_worker(Connection *connection) {
    if (!connection->engine)
        end_worker(connection, true);
    return !connection->engine;
}

void connection_close(Connection *connection) {
    if (connection->engine)
        engine_close(connection->engine);
    /* A worker holds nothing that needs saving, and a driver's orderly exit is slow. */
    end_worker(connection, true);
}

static uint64_t resident_bytes(pid_t process) {
    Arena arena = {0};
    Error ignored;
    const char *text = file_read_text(&arena, arena_format(&arena, "/proc/%d/statm", process), 4096, &ignored);
    const char *resident = text ? strchr(text, ' ') : NULL;
    uint64_t size_bytes = resident ? strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
    arena_free(&arena);
    return size_bytes;
}

typedef struct {
    Stage stage;
    double deadline, limit_seconds; /* a deadline of 0 is none */
    char subject[32];
    uint64_t resident_at_start;
} Watch;

static void follow(Arena *arena, Watch *watch, const json_t *announcement, Loss *loss) {
    double seconds = json_get_number(announcement, "seconds");
    const char *scope = json_get_string(announcement, "scope");
    *watch = (Watch){(Stage)json_get_integer(announcement, "stage"), seconds ? clock_seconds() + seconds : 0,
                     json_get_number(announcement, "limit")};
    stpcpy(stpcpy(watch->subject, "the "), *scope ? scope : "kernel");
    if (json_object_get(announcement, "result") || loss->job != json_get_integer(announcement, "job"))
        loss->result = json_keep(arena, json_incref(json_object_get(announcement, "result")));
    loss->job = json_get_integer(announcement, "job");
}

static void explain_death(const Watch *watch, int exit_code, Error *err) {
    int signal_number = exit_code > 128 ? exit_code - 128 : 0;
    Arena arena = {0};
    const char *cause = signal_number ? strsignal(signal_number) : arena_format(&arena, "exit code %d", exit_code);
    if (exit_code == STATUS_BAD_INPUT && watch->stage == STAGE_OTHER)
        fail_as(err, STATUS_BAD_INPUT, ERROR_MACHINE, "the worker ran out of memory");
    else if (watch->stage == STAGE_BUILD)
        fail(err, STATUS_COMPILE_FAILED, "the driver's compiler crashed (%s)", cause);
    else if (signal_number == SIGKILL)
        fail_as(err, STATUS_LAUNCH_FAILED, ERROR_MACHINE, "the worker was killed, perhaps for lack of memory");
    else if (watch->stage == STAGE_LAUNCH && !signal_number)
        fail(err, STATUS_LAUNCH_FAILED, "%s ended its process, with %s", watch->subject, cause);
    else if (watch->stage == STAGE_LAUNCH && signal_number == SIGABRT)
        fail(err, STATUS_LAUNCH_FAILED,
             "%s aborted, on a failed assert, an uncaught exception or a write out of bounds", watch->subject);
    else if (watch->stage == STAGE_LAUNCH)
        fail(err, STATUS_LAUNCH_FAILED,
             "%s faulted (%s), probably on an access far out of bounds; --sanitize finds the line", watch->subject,
             cause);
    else
        fail(err, STATUS_LAUNCH_FAILED,
             "the worker crashed (%s); a kernel on the CPU may have written far out of bounds, which --sanitize finds",
             cause);
    arena_free(&arena);
}

static bool is_within_limits(Connection *connection, Watch *watch, Loss *loss) {
    loss->timed_out = watch->deadline && clock_seconds() >= watch->deadline;
    if (loss->timed_out && watch->stage == STAGE_BUILD)
        return fail_as(&loss->error, STATUS_COMPILE_FAILED, ERROR_TIMED_OUT,
                       "the build did not finish within %g s; --compile-timeout changes the limit",
                       watch->limit_seconds);
    if (loss->timed_out)
        return fail_as(
            &loss->error, STATUS_LAUNCH_FAILED, ERROR_TIMED_OUT,
            "%s timed out: it did not finish within %g s (an endless loop, or a barrier that not all threads "
            "reach?); --timeout changes the limit",
            watch->subject, watch->limit_seconds);
    uint64_t resident = watch->stage == STAGE_BUILD ? resident_bytes(connection->channel.child) : 0;
    watch->resident_at_start = watch->resident_at_start ? watch->resident_at_start : resident;
    return resident <= watch->resident_at_start + MOST_BUILD_BYTES ||
           fail(&loss->error, STATUS_COMPILE_FAILED, "the build needs more than the limit of 4 GiB of memory");
}

json_t *connection_ask(Arena *arena, Connection *connection, json_t *request, Loss *loss) {
    *loss = (Loss){0};
    if (!connection_start(connection, &loss->error))
        return NULL;
    if (connection->engine)
        return json_keep(arena, json_deep_copy(engine_serve(arena, connection->engine, request)));
    json_object_set_new(request, "choice", json_blob(&connection->settings.device, sizeof(DeviceChoice)));
    Watch watch = {0};
    ChannelEvent event = channel_send(&connection->channel, request) ? CHANNEL_MESSAGE : CHANNEL_CLOSED;
    while (event != CHANNEL_CLOSED) {
        Arena scratch = {0};
        json_t *message;
        double patience = watch.stage == STAGE_BUILD ? MEMORY_POLL_SECONDS
                          : watch.deadline           ? MAX(watch.deadline - clock_seconds(), 0.001)
                                                     : -1;
        event = channel_receive(&scratch, &connection->channel, patience, &message);
        json_t *reply = event == CHANNEL_MESSAGE && !json_object_get(message, "stage")
                            ? json_keep(arena, json_incref(message))
                            : NULL;
        if (event == CHANNEL_MESSAGE && !reply)
            follow(arena, &watch, message, loss);
        arena_free(&scratch);
        if (json_get_bool(reply, "broken"))
            end_worker(connection, true);
        if (reply)
            return reply;
        if (event == CHANNEL_TIMED_OUT && !is_within_limits(connection, &watch, loss)) {
            end_worker(connection, true);
            return NULL;
        }
    }
    explain_death(&watch, end_worker(connection, false), &loss->error);
    return NULL;
}
