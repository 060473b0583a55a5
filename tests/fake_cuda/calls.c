/* What happens around every call of the driver: the log, scripted errors, CUPTI's callbacks and the lock. */
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "fake.h"

static struct {
    const char *name;
    void (*function)(void);
} functions[256];
static uint32_t function_count = 1; /* CUPTI's ids start at 1 */

static pthread_mutex_t driver_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local unsigned call_depth;
static _Thread_local uint32_t current_correlation;

uint32_t call_register(const char *name, void (*function)(void)) {
    functions[function_count].name = name;
    functions[function_count].function = function;
    return function_count++;
}

const char *call_name(uint32_t id) {
    return id < function_count ? functions[id].name : NULL;
}

uint32_t call_correlation(void) {
    return current_correlation;
}

static int log_descriptor = -1;

__attribute__((constructor)) static void open_log(void) {
    const char *path = getenv("FAKE_CUDA_LOG");
    if (path)
        log_descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

void call_log(const char *format, ...) {
    if (log_descriptor < 0)
        return;

    va_list values;
    va_start(values, format);
    vdprintf(log_descriptor, format, values);
    va_end(values);
}

static unsigned long count_call(const char *name) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Arena arena;
    static Map counts;

    pthread_mutex_lock(&lock);
    unsigned long *count = map_get(&counts, name);
    if (!count) {
        count = NEW(&arena, unsigned long);
        map_put(&arena, &counts, name, count);
    }
    unsigned long number = ++*count;
    pthread_mutex_unlock(&lock);
    return number;
}

int call_scripted(const char *name) {
    call_log("%s\n", name);
    const char *rule = find_word(getenv("FAKE_CUDA_FAIL"), name);
    if (!rule)
        return 0;

    char *rest = (char *)rule + strlen(name);
    unsigned long first_failure = *rest == '@' ? strtoul(rest + 1, &rest, 10) : 1;
    return count_call(name) >= first_failure ? (int)strtol(rest + 1, NULL, 10) : 0;
}

static bool needs_context(const char *name) {
    static const char *const prefixes[] = {"cuMem",   "cuModule", "cuLaunch", "cuStream", "cuEvent",
                                           "cuArray", "cuTex",    "cuSurf",   "cuFunc",   "cuCtxSynchronize"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* cuLaunchKernelEx has the function after its configuration, and the other launches have it first. */
static const char *launched_symbol(const char *name, const void *parameters) {
    if (!starts_with(name, "cuLaunch") || strstr(name, "HostFunc"))
        return NULL;
    return function_symbol(((const CuFunction *)parameters)[starts_with(name, "cuLaunchKernelEx")]);
}

FakeCall call_begin(uint32_t id, const void *parameters) {
    static atomic_uint latest_correlation;
    const char *name = call_name(id);
    FakeCall call = {.id = id,
                     .correlation = ++latest_correlation,
                     .parameters = parameters,
                     .symbol = launched_symbol(name, parameters),
                     .is_nested = call_depth++ > 0};
    if (!call.is_nested)
        cupti_show_call(&call, false);

    pthread_mutex_lock(&driver_lock);
    current_correlation = call.correlation;
    call.result = call_scripted(name);
    if (!call.result && needs_context(name) && !current_context())
        call.result = CUDA_ERROR_INVALID_CONTEXT;
    return call;
}

CuResult call_end(FakeCall *call) {
    pthread_mutex_unlock(&driver_lock);
    if (!call->is_nested)
        cupti_show_call(call, true);

    call_depth--;
    return call->result;
}

static void *find_function(const char *name, const char *suffix) {
    for (uint32_t id = 1; id < function_count; id++) {
        if (!starts_with(functions[id].name, name) || !equal(functions[id].name + strlen(name), suffix))
            continue;

        void *address;
        memcpy((void *)&address, (void *)&functions[id].function, sizeof address);
        return address;
    }
    return NULL;
}

/* Always the newest version of a function, whatever the caller's version of CUDA. */
ENTRY(cuGetProcAddress_v2, (const char *, name), (void **, function), (int, version), (uint64_t, flags),
      (int *, status)) {
    enum { FOUND, SYMBOL_NOT_FOUND };
    *function = find_function(name, "_v2");
    if (!*function)
        *function = find_function(name, "");

    if (status)
        *status = *function ? FOUND : SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

/* As a later driver will have. */
ENTRY_WITHOUT_PARAMETERS(cuFunctionOfLaterDriver) {
    return CUDA_SUCCESS;
}

#define ERROR(code, text)                                                                                              \
    { code, #code, text }

static const struct {
    CuResult code;
    const char *name, *text;
} errors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "not initialized"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no device"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no code for this GPU"),
    ERROR(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR(CUDA_ERROR_NOT_FOUND, "not found"),
    ERROR(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address"),
    ERROR(CUDA_ERROR_ASSERT, "failed assert"),
    ERROR(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(CUDA_ERROR_LAUNCH_FAILED, "failed launch"),
    ERROR(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "not supported by the stand-in driver"),
};

static CuResult describe_error(CuResult code, const char **name, const char **text) {
    *name = *text = NULL;
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == code) {
            *name = errors[i].name;
            *text = errors[i].text;
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_INVALID_VALUE;
}

ENTRY(cuGetErrorName, (CuResult, code), (const char **, name)) {
    const char *text;
    return describe_error(code, name, &text);
}

ENTRY(cuGetErrorString, (CuResult, code), (const char **, text)) {
    const char *name;
    return describe_error(code, &name, text);
}
