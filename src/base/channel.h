/* A child `lathe` process that answers JSON messages. Work that can crash, hang or swell (running kernels, compiling
 * them) happens in one, so that its parent can end it and go on. */
#ifndef LATHE_BASE_CHANNEL_H
#define LATHE_BASE_CHANNEL_H

#include "base/json.h"
#include "base/process.h"

typedef struct {
    int descriptor;
    pid_t child;  /* 0 on the child's side, and once closed */
    int lifeline; /* closing it kills the child */
} Channel;

typedef enum { CHANNEL_MESSAGE, CHANNEL_TIMED_OUT, CHANNEL_CLOSED } ChannelEvent;

/* Starts this installation's `lathe ROLE`, whose standard output goes to this process's standard error.
 * `settings`, or NULL, gives its environment and memory limit. */
bool channel_start(Channel *channel, const char *role, const Command *settings, Error *err);
/* The child's end. */
Channel channel_to_parent(void);

/* Returns false if the other side is gone. */
bool channel_send(const Channel *channel, const json_t *message);
/* A negative timeout waits for ever. The message belongs to the arena. */
ChannelEvent channel_receive(Arena *arena, const Channel *channel, double timeout_seconds, json_t **message);
/* Ends the child, which otherwise gets time to finish by itself, and returns its exit code. */
int channel_close(Channel *channel, bool kill_child);

/* Structs without pointers travel as hexadecimal text, since both ends are the same build. */
json_t *json_blob(const void *bytes, size_t size_bytes);
void json_read_blob(const json_t *blob, void *bytes, size_t size_bytes);

#endif
