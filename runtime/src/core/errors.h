/* CUDA's error codes, and each thread's last one. A code cannot say what OpenCL refused or what could not be
 * translated, and few programs check them, so such causes are also printed on standard error. */
#ifndef LATHE_RUNTIME_CORE_ERRORS_H
#define LATHE_RUNTIME_CORE_ERRORS_H

#include "base/error.h"
#include "cuda_runtime_api.h"

/* Keeps an error for cudaGetLastError, and returns it. */
cudaError_t note_error(cudaError_t error);
cudaError_t last_error_peek(void);
void last_error_clear(void);
/* Between these two, errors are not kept. They nest. The second returns its argument. */
void last_error_set_aside(void);
cudaError_t last_error_restore(cudaError_t result);

/* These print the cause and return the code. With cudaSuccess they print a warning. */
cudaError_t report(cudaError_t code, const char *format, ...) PRINTF_LIKE(2, 3);
cudaError_t report_error(cudaError_t code, const Error *err);

/* For the driver API and the libraries, which have results of their own. */
#define UNNOTED(call) (last_error_set_aside(), last_error_restore(call))

#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            return note_error(cudaErrorInvalidValue);                                                                  \
    } while (0)
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        cudaError_t failure_ = (call);                                                                                 \
        if (failure_)                                                                                                  \
            return failure_;                                                                                           \
    } while (0)

#endif
