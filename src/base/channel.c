/* A message is its length in 8 bytes, then compact JSON. */
#include "base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/scratch.h"

enum { CHILD_DESCRIPTOR = 3 };

bool channel_start(Channel *channel, const char *role, const Command *settings, Error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return fail_errno(err, "cannot start the %s process", role);

    Arena arena = {0};
    Command command = settings ? *settings : (Command){0};
    command.argv = (Strings){0};
    STRINGS_ADD(&arena, &command.argv, install_path(&arena, "bin/lathe"), role);
    int lifeline;
    pid_t child = process_start_tied(&command, (int[]){-1, STDERR_FILENO, -1, ends[1]}, &lifeline, err);
    arena_free(&arena);

    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    *channel = (Channel){ends[0], child, lifeline};
    return true;
}

Channel channel_to_parent(void) {
    fcntl(CHILD_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    return (Channel){CHILD_DESCRIPTOR, 0, -1};
}

/* Sends or receives exactly this many bytes. */
static bool transfer(int descriptor, char *bytes, size_t size_bytes, bool sending) {
    while (size_bytes) {
        ssize_t done =
            sending ? send(descriptor, bytes, size_bytes, MSG_NOSIGNAL) : recv(descriptor, bytes, size_bytes, 0);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return false;
        bytes += done;
        size_bytes -= (size_t)done;
    }
    return true;
}

bool channel_send(const Channel *channel, const json_t *message) {
    Arena arena = {0};
    const char *json = json_compact(&arena, message);
    uint64_t length = strlen(json);
    Text frame = {.arena = &arena};
    text_add_bytes(&frame, &length, sizeof length);
    text_add(&frame, json);

    bool ok = transfer(channel->descriptor, frame.data, frame.length, true);
    arena_free(&arena);
    return ok;
}

ChannelEvent channel_receive(Arena *arena, const Channel *channel, double timeout_seconds, json_t **message) {
    struct pollfd waiting = {.fd = channel->descriptor, .events = POLLIN};
    int timeout_ms = timeout_seconds < 0 ? -1 : (int)MIN(timeout_seconds * 1000 + 0.5, 2e9);
    if (TEMP_FAILURE_RETRY(poll(&waiting, 1, timeout_ms)) == 0)
        return CHANNEL_TIMED_OUT;

    uint64_t length;
    if (!transfer(channel->descriptor, (char *)&length, sizeof length, false) || length > UINT32_MAX)
        return CHANNEL_CLOSED;
    char *json = arena_alloc(arena, length);
    if (!transfer(channel->descriptor, json, length, false))
        return CHANNEL_CLOSED;

    *message = json_keep(arena, json_loadb(json, length, JSON_DECODE_ANY, NULL));
    return *message ? CHANNEL_MESSAGE : CHANNEL_CLOSED;
}

int channel_close(Channel *channel, bool kill_child) {
    if (!channel->child)
        return 0;

    if (kill_child)
        process_kill(channel->child);
    shutdown(channel->descriptor, SHUT_RDWR);
    close(channel->descriptor);
    int exit_code = process_wait(channel->child);
    close(channel->lifeline);

    *channel = (Channel){-1, 0};
    remove_abandoned_directories();
    return exit_code;
}

json_t *json_blob(const void *bytes, size_t size_bytes) {
    Arena arena = {0};
    json_t *blob = json_string(format_hex(&arena, bytes, size_bytes));
    arena_free(&arena);
    return blob;
}

void json_read_blob(const json_t *blob, void *bytes, size_t size_bytes) {
    memset(bytes, 0, size_bytes);
    parse_hex(json_string_value(blob), bytes, MIN(size_bytes, json_string_length(blob) / 2));
}
