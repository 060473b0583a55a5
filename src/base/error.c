#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, since an argument may be the error's own message. */
#define FORMAT_INTO(buffer, format)                                                                                    \
    char buffer[sizeof err->message];                                                                                  \
    va_list args;                                                                                                      \
    va_start(args, format);                                                                                            \
    vsnprintf(buffer, sizeof(buffer), format, args);                                                                   \
    va_end(args)

static void append(Error *err, const char *text) {
    strncat(err->message, text, sizeof err->message - strlen(err->message) - 1);
}

static bool set(Error *err, Status status, ErrorCode code, const char *text) {
    err->status = status;
    err->code = code;
    err->file[0] = '\0';
    err->line = err->column = 0;

    err->message[0] = '\0';
    append(err, text);
    return false;
}

bool fail(Error *err, Status status, const char *format, ...) {
    FORMAT_INTO(text, format);
    return set(err, status, ERROR_OTHER, text);
}

bool fail_as(Error *err, Status status, ErrorCode code, const char *format, ...) {
    FORMAT_INTO(text, format);
    return set(err, status, code, text);
}

bool fail_at(Error *err, Status status, SourceLoc loc, const char *format, ...) {
    FORMAT_INTO(text, format);
    set(err, status, ERROR_OTHER, text);
    return error_locate(err, loc);
}

static ErrorCode code_of_errno(int cause) {
    switch (cause) {
    case ENOSPC:
    case EDQUOT:
    case ENOMEM:
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case EIO:
        return ERROR_MACHINE;
    default:
        return ERROR_OTHER;
    }
}

bool fail_errno(Error *err, const char *format, ...) {
    int cause = errno;
    FORMAT_INTO(text, format);
    return fail_as(err, STATUS_BAD_INPUT, code_of_errno(cause), "%s: %s", text, strerror(cause));
}

bool error_context(Error *err, const char *format, ...) {
    char earlier[sizeof err->message];
    memcpy(earlier, err->message, sizeof earlier);
    FORMAT_INTO(text, format);

    err->message[0] = '\0';
    append(err, text);
    append(err, ": ");
    append(err, earlier);
    return false;
}

bool error_locate(Error *err, SourceLoc loc) {
    if (!loc.file)
        return false;

    if (!err->file[0]) {
        snprintf(err->file, sizeof err->file, "%s", loc.file);
        err->line = loc.line;
        err->column = loc.column;
    }

    if (loc.line && loc.column)
        return error_context(err, "%s:%d:%d", loc.file, loc.line, loc.column);
    if (loc.line)
        return error_context(err, "%s:%d", loc.file, loc.line);
    return error_context(err, "%s", loc.file);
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

static const char *const code_names[] = {
    [ERROR_OTHER] = "other",
    [ERROR_UNKNOWN_NAME] = "unknown-name",
    [ERROR_MISSING_ARGUMENT] = "missing-argument",
    [ERROR_SOURCE_REJECTED] = "source-rejected",
    [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_TIMED_OUT] = "timed-out",
    [ERROR_ADDRESS_TAKEN] = "address-taken",
    [ERROR_MACHINE] = "machine",
    [ERROR_INTERRUPTED] = "interrupted",
};

const char *error_code_name(ErrorCode code) {
    return code_names[code];
}

ErrorCode error_code_from_name(const char *name) {
    for (size_t code = 0; name && code < sizeof code_names / sizeof *code_names; code++)
        if (strcmp(name, code_names[code]) == 0)
            return (ErrorCode)code;
    return ERROR_OTHER;
}
