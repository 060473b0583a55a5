/* The Python processes that serve cases. Lathe starts one ($LATHE_PYTHON, or python3) for each of the user's Python
 * files, and one for data files. A "file" may also be a socket, at which a running interpreter serves its own arrays
 * and callables: that is how the Python package puts those into a case.
 *
 * Nobody can list all that Python code reads, so no process and no answer outlives a session. A session lasts while any
 * job of this process is alive, which makes it one run, sweep, search or comparison. */
#ifndef LATHE_PLAN_PYTHON_PYTHON_PROCESS_H
#define LATHE_PLAN_PYTHON_PYTHON_PROCESS_H

#include "base/file.h"
#include "base/json.h"

/* The session lasts at least until the arena is freed. */
void python_hold_session(Arena *holder);
/* Tells one session from another. */
unsigned long python_session_number(void);

/* Whether the path is a running interpreter's socket. */
bool python_is_served(const char *path);

/* Starts the file's interpreter without waiting for it, so that its imports overlap other work. The first request
 * reports a failure. */
void python_start_early(Arena *holder, const char *path);
/* Asks the process of the request's `file`, or without one that of data files, and starts it if need be. The reply
 * belongs to the arena. It is also given with an `error` in it, which this returns as a failure. */
bool python_ask(Arena *arena, const json_t *request, json_t **reply, Error *err);

/* The command that runs a module of Lathe's own package. */
Strings python_command(Arena *arena, const char *module);

#endif
