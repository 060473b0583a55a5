#include "runner/connection.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* An OpenCL driver compiles inside the worker, where a limit on address space would break the driver itself. */
#define MOST_BUILD_BYTES ((uint64_t)4 << 30)
/* How often the limits, and a request to interrupt, are looked at. */
#define POLL_SECONDS 0.1

bool connection_start(Connection *connection, Error *err) {
    const RunnerSettings *wanted = &connection->settings;
    if (wanted->in_process && !connection->engine)
        connection->engine = engine_open(wanted->device, NULL, wanted->owns_process);
    if (connection->engine || connection->channel.child)
        return true;

    /* Each further hardware queue slows the CUDA driver's start and exit. */
    const char *one_queue[] = {"CUDA_DEVICE_MAX_CONNECTIONS=1", NULL};
    Command command = {0};
    if (wanted->one_queue && !getenv("CUDA_DEVICE_MAX_CONNECTIONS"))
        command.environment = (Strings){one_queue, 1};
    return channel_start(&connection->channel, "worker", &command, err);
}

static int end_worker(Connection *connection, bool kills) {
    connection->generation++;
    return channel_close(&connection->channel, kills);
}

bool connection_replace_worker(Connection *connection) {
    if (connection->engine)
        return false;

    end_worker(connection, true);
    return true;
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
    uint64_t page_count = resident ? strtoull(resident, NULL, 10) : 0;
    arena_free(&arena);
    return page_count * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* What the worker last announced. */
typedef struct {
    Stage stage;
    double deadline, limit_seconds; /* a deadline of 0 is none */
    char subject[64];               /* such as "the kernel" */
    uint64_t resident_at_start;
} Watch;

static void follow_announcement(Arena *arena, Watch *watch, const json_t *announcement, Loss *loss) {
    double seconds = json_get_number(announcement, "seconds");
    *watch = (Watch){.stage = (Stage)json_get_integer(announcement, "stage"),
                     .deadline = seconds ? clock_seconds() + seconds : 0,
                     .limit_seconds = json_get_number(announcement, "limit")};
    snprintf(watch->subject, sizeof watch->subject, "%s", json_get_string(announcement, "subject"));

    json_t *result = json_object_get(announcement, "result");
    json_int_t job = json_get_integer(announcement, "job");
    if (result || loss->job != job)
        loss->result = json_keep(arena, json_incref(result));
    loss->job = job;
}

static void explain_death(const Watch *watch, int exit_code, Error *err) {
    int signal_number = exit_code > 128 ? exit_code - 128 : 0;
    Arena arena = {0};
    const char *cause = signal_number ? strsignal(signal_number) : arena_format(&arena, "exit code %d", exit_code);

    if (exit_code == STATUS_BAD_INPUT && watch->stage == STAGE_OTHER)
        fail_as(err, STATUS_BAD_INPUT, ERROR_MACHINE, "the worker ran out of memory");
    else if (watch->stage == STAGE_BUILD)
        fail_as(err, STATUS_COMPILE_FAILED, signal_number == SIGKILL ? ERROR_MACHINE : ERROR_OTHER,
                "the driver's compiler crashed (%s)", cause);
    else if (signal_number == SIGKILL)
        fail_as(err, STATUS_LAUNCH_FAILED, ERROR_MACHINE, "the worker was killed, perhaps for lack of memory");
    else if (signal_number == SIGTERM || signal_number == SIGINT || signal_number == SIGHUP)
        fail_as(err, STATUS_LAUNCH_FAILED, ERROR_MACHINE, "the worker was ended by a signal (%s)", cause);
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

static bool check_deadline(const Watch *watch, Error *err) {
    if (!watch->deadline || clock_seconds() < watch->deadline)
        return true;

    if (watch->stage == STAGE_BUILD)
        return fail_as(err, STATUS_COMPILE_FAILED, ERROR_TIMED_OUT,
                       "the build did not finish within %g s; --compile-timeout changes the limit",
                       watch->limit_seconds);
    return fail_as(err, STATUS_LAUNCH_FAILED, ERROR_TIMED_OUT,
                   "%s timed out: it did not finish within %g s (an endless loop, or a barrier that not all threads "
                   "reach?); --timeout changes the limit",
                   watch->subject, watch->limit_seconds);
}

static bool check_build_memory(const Connection *connection, Watch *watch, Error *err) {
    if (watch->stage != STAGE_BUILD)
        return true;

    uint64_t resident = resident_bytes(connection->channel.child);
    if (!watch->resident_at_start)
        watch->resident_at_start = resident;
    if (resident > watch->resident_at_start + MOST_BUILD_BYTES)
        return fail(err, STATUS_COMPILE_FAILED, "the build needs more than the limit of 4 GiB of memory");
    return true;
}

static bool check_interruption(Connection *connection, Error *err) {
    if (connection->is_interrupted)
        return fail_as(err, STATUS_LAUNCH_FAILED, ERROR_INTERRUPTED, "interrupted");
    return true;
}

/* Waits a short while for one message. `reply` stays NULL unless that is the reply. */
static ChannelEvent receive(Arena *arena, Connection *connection, Watch *watch, json_t **reply, Loss *loss) {
    double patience_seconds = POLL_SECONDS;
    if (watch->deadline)
        patience_seconds = MIN(POLL_SECONDS, MAX(watch->deadline - clock_seconds(), 0.001));

    /* A long timing makes very many announcements, so these are not kept. */
    Arena scratch = {0};
    json_t *message;
    ChannelEvent event = channel_receive(&scratch, &connection->channel, patience_seconds, &message);
    if (event == CHANNEL_MESSAGE && json_object_get(message, "stage"))
        follow_announcement(arena, watch, message, loss);
    else if (event == CHANNEL_MESSAGE)
        *reply = json_keep(arena, json_incref(message));

    arena_free(&scratch);
    return event;
}

static json_t *await_reply(Arena *arena, Connection *connection, Loss *loss) {
    Watch watch = {0};
    json_t *reply = NULL;
    while (!reply) {
        ChannelEvent event = receive(arena, connection, &watch, &reply, loss);
        if (event == CHANNEL_CLOSED) {
            explain_death(&watch, end_worker(connection, false), &loss->error);
            return NULL;
        }

        bool may_go_on = reply || check_interruption(connection, &loss->error);
        if (may_go_on && event == CHANNEL_TIMED_OUT)
            may_go_on = check_deadline(&watch, &loss->error) && check_build_memory(connection, &watch, &loss->error);
        if (!may_go_on) {
            end_worker(connection, true);
            return NULL;
        }
    }

    if (json_get_bool(reply, "broken"))
        end_worker(connection, true);
    return reply;
}

json_t *connection_ask(Arena *arena, Connection *connection, json_t *request, Loss *loss) {
    *loss = (Loss){0};
    if (!check_interruption(connection, &loss->error) || !connection_start(connection, &loss->error))
        return NULL;
    if (connection->engine)
        return json_keep(arena, json_deep_copy(engine_serve(arena, connection->engine, request)));

    /* If the worker is gone, waiting for the reply finds that out. */
    json_object_set_new(request, "choice", json_blob(&connection->settings.device, sizeof(DeviceChoice)));
    channel_send(&connection->channel, request);
    return await_reply(arena, connection, loss);
}
