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

/* The causes that some caller acts on. Callers test these, never the words of a message. */
typedef enum {
    ERROR_OTHER,
    ERROR_UNKNOWN_NAME,     /* an expression uses a name that has no value, or none yet */
    ERROR_MISSING_ARGUMENT, /* a parameter was given no value */
    ERROR_SOURCE_REJECTED,  /* a compiler ran to its end, and found errors in the source */
    ERROR_UNSUPPORTED,      /* valid input that this device, or Lathe, cannot take */
    ERROR_TIMED_OUT,
    ERROR_ADDRESS_TAKEN, /* this process uses the address; another process probably would not */
    ERROR_MACHINE,       /* a full disk, too little memory, a killed process: the same input may succeed later */
    ERROR_INTERRUPTED,
} ErrorCode;

/* A line or column of 0 is unknown, and so is a file of NULL. */
typedef struct {
    const char *file;
    int line, column;
} SourceLoc;

/* Everything is held by value, so an error outlives the arena of the job that failed. */
typedef struct {
    Status status;
    ErrorCode code;
    char file[512]; /* with `line` and `column`, the innermost location that the message names; or empty */
    int line, column;
    char message[4096];
} Error;

/* Each of these returns false, so that a caller can `return fail(...)`. */
bool fail(Error *err, Status status, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_as(Error *err, Status status, ErrorCode code, const char *format, ...) PRINTF_LIKE(4, 5);
bool fail_at(Error *err, Status status, SourceLoc loc, const char *format, ...) PRINTF_LIKE(4, 5);
/* Bad input, followed by errno's text. A lack of space, memory or descriptors is ERROR_MACHINE. */
bool fail_errno(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* These add to an error that is already there, and keep its code. They also return false. */
bool error_context(Error *err, const char *format, ...) PRINTF_LIKE(2, 3); /* "context: " in front */
bool error_locate(Error *err, SourceLoc loc);                              /* "file:line: " in front */
bool error_append(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* "ok", "check-failed", "bad-input", "compile-failed" or "launch-failed", as results spell them. */
const char *status_name(Status status);
bool status_from_name(const char *name, Status *status);
/* Such as "timed-out". An unknown name is ERROR_OTHER. */
const char *error_code_name(ErrorCode code);
ErrorCode error_code_from_name(const char *name);

#endif
