#include "core/errors.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static _Thread_local cudaError_t last_error;
static _Thread_local unsigned set_aside_depth;

cudaError_t note_error(cudaError_t error) {
    if (error && error != cudaErrorNotReady && !set_aside_depth)
        last_error = error;
    return error;
}

cudaError_t last_error_peek(void) {
    return last_error;
}

void last_error_clear(void) {
    last_error = cudaSuccess;
}

void last_error_set_aside(void) {
    set_aside_depth++;
}

cudaError_t last_error_restore(cudaError_t result) {
    set_aside_depth--;
    return result;
}

cudaError_t report(cudaError_t code, const char *format, ...) {
    char message[sizeof(Error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    fflush(stdout);
    fprintf(stderr, "lathe: %s: %s%s", code ? "error" : "warning", message, ends_with(message, "\n") ? "" : "\n");
    return code;
}

cudaError_t report_error(cudaError_t code, const Error *err) {
    return report(code, "%s", err->message);
}
