/* Errors are values: a function that can fail returns false or NULL and fills in an Error. */
#ifndef LATHE_BASE_ERROR_H
#define LATHE_BASE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

/* These are the exit codes of every command. */
typedef enum {
    STATUS_OK = 0,
    STATUS_CHECK_FAILED = 1,
    STATUS_BAD_INPUT = 2, /* also: no usable device */
    STATUS_COMPILE_FAILED = 3,
    STATUS_LAUNCH_FAILED = 4,
} Status;

/* A line or column of 0 is unknown, and so is a file of NULL. */
typedef struct {
    const char *file;
    int line, column;
} SourceLoc;

/* The message is held by value, so an error outlives the arena of the job that failed. */
typedef struct {
    Status status;
    char message[4096];
} Error;

/* Each of these returns false, so that a caller can `return fail(...)`. */
bool fail(Error *err, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_at(Error *err, Status status, SourceLoc loc, const char *format, ...) PRINTF_LIKE(4, 5);
/* Bad input, followed by errno's text. */
bool fail_errno(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Put "context: " or "file:line: " in front of an error that is already there. */
bool error_context(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_locate(Error *err, SourceLoc loc);
bool error_append(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* "ok", "check-failed", "bad-input", "compile-failed" or "launch-failed", as results spell them. */
const char *status_name(Status status);
bool status_from_name(const char *name, Status *status);

#endif
