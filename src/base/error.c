#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, since an argument may be the error's own message. */
#define FORMAT_INTO(buffer, format)                                                                                    \
    char buffer[sizeof(Error)];                                                                                        \
    va_list args;                                                                                                      \
    va_start(args, format);                                                                                            \
    vsnprintf(buffer, sizeof(buffer), format, args);                                                                   \
    va_end(args)

static void append(Error *err, const char *text) {
    strncat(err->message, text, sizeof err->message - strlen(err->message) - 1);
}

static bool set(Error *err, Status status, const char *text) {
    err->status = status;
    err->message[0] = '\0';
    append(err, text);
    return false;
}

bool fail(Error *err, Status status, const char *format, ...) {
    FORMAT_INTO(text, format);
    return set(err, status, text);
}

bool fail_at(Error *err, Status status, SourceLoc loc, const char *format, ...) {
    FORMAT_INTO(text, format);
    set(err, status, text);
    return error_locate(err, loc);
}

bool fail_errno(Error *err, const char *format, ...) {
    int cause = errno;
    FORMAT_INTO(text, format);
    return fail(err, STATUS_BAD_INPUT, "%s: %s", text, strerror(cause));
}

bool error_context(Error *err, const char *format, ...) {
    FORMAT_INTO(text, format);
    return fail(err, err->status, "%s: %s", text, err->message);
}

bool error_locate(Error *err, SourceLoc loc) {
    if (!loc.file)
        return false;
    if (loc.line && loc.column)
        return error_context(err, "%s:%d:%d", loc.file, loc.line, loc.column);
    return loc.line ? error_context(err, "%s:%d", loc.file, loc.line) : error_context(err, "%s", loc.file);
}

bool error_append(Error *err, const char *format, ...) {
    FORMAT_INTO(text, format);
    append(err, text);
    return false;
}

static const char *const status_names[] = {"ok", "check-failed", "bad-input", "compile-failed", "launch-failed"};

const char *status_name(Status status) {
    return status_names[status];
}

bool status_from_name(const char *name, Status *status) {
    for (Status candidate = STATUS_OK; candidate <= STATUS_LAUNCH_FAILED; candidate++)
        if (name && strcmp(name, status_names[candidate]) == 0) {
            *status = candidate;
            return true;
        }
    return false;
}
