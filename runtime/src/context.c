/* The lock, errors, and which device each thread uses. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lathe_runtime.h"
#include "runtime.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Context contexts[MAX_DEVICES];
static int listed_count = -1;
static bool is_adopted;
static _Thread_local int current_ordinal;
static _Thread_local cudaError_t last_error, refusal;

void runtime_lock(void) {
    pthread_mutex_lock(&lock);
}

cudaError_t runtime_unlock(cudaError_t error) {
    pthread_mutex_unlock(&lock);
    return note_error(error);
}

static _Thread_local unsigned set_aside_depth;

cudaError_t note_error(cudaError_t error) {
    if (error && error != cudaErrorNotReady && !set_aside_depth)
        last_error = error;
    return error;
}

void last_error_set_aside(void) {
    set_aside_depth++;
}

cudaError_t last_error_restore(cudaError_t result) {
    set_aside_depth--;
    return result;
}

static char *program_rand;

void rand_set_aside(void) {
    static int32_t drivers_rand[32];
    static bool is_seeded;
    program_rand = is_seeded ? setstate((char *)drivers_rand)
                             : initstate((unsigned)getpid(), (char *)drivers_rand, sizeof drivers_rand);
    is_seeded = true;
}

bool rand_restore(bool result) {
    setstate(program_rand);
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

cudaError_t cudaPeekAtLastError(void) {
    return last_error ? last_error : contexts[current_ordinal].fault;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = cudaPeekAtLastError();
    last_error = cudaSuccess;
    return error;
}

/* Device 0 is the usual choice, or with CL_GPUOFFSET the one that many places after it, counting on through the other
 * platforms. The later devices of its platform follow it. */
static bool list_devices(Arena *arena, Error *err) {
    DeviceInfo chosen;
    DeviceList all = {0}, ordered = {0};
    if (!device_select((DeviceChoice){ECOSYSTEM_OPENCL, -1, -1}, LANGUAGE_CUDA, &chosen, err) ||
        !opencl_list_devices(arena, &all, err))
        return false;
    LIST_EACH (info, all)
        if (info->platform == chosen.platform && info->index >= chosen.index)
            LIST_PUSH(arena, ordered, *info);
    LIST_EACH (info, all)
        if (info->platform != chosen.platform)
            LIST_PUSH(arena, ordered, *info);
    const char *setting = getenv("CL_GPUOFFSET");
    char *end = NULL;
    size_t first = setting ? strtoul(setting, &end, 10) : 0;
    if ((end && *end) || first >= ordered.count)
        return fail(err, STATUS_BAD_INPUT, "CL_GPUOFFSET is '%s', but must be from 0 to %zu; see `lathe devices`",
                    setting, ordered.count - 1);
    for (size_t i = first; i < ordered.count && listed_count < MAX_DEVICES; i++) {
        if (ordered.items[i].platform != ordered.items[first].platform)
            break;
        contexts[listed_count] = (Context){.info = ordered.items[i], .ordinal = listed_count};
        contexts[listed_count++].info.route = ROUTE_TRANSLATED;
    }
    return true;
}

int context_count(void) {
    if (listed_count < 0) {
        Arena arena = {0};
        Error err;
        listed_count = 0;
        if (!MAY_COMPILE(list_devices(&arena, &err)))
            report_error(cudaErrorNoDevice, &err);
        arena_free(&arena);
    }
    return listed_count;
}

cudaError_t context_find(int ordinal, Context **context) {
    if (!context_count())
        return cudaErrorNoDevice;
    if (ordinal < 0 || ordinal >= listed_count)
        return cudaErrorInvalidDevice;
    *context = &contexts[ordinal];
    return cudaSuccess;
}

Context *context_current(void) {
    return &contexts[current_ordinal];
}

static cudaError_t open_device(Context *context) {
    Error err;
    TRY(context_find(current_ordinal, &context));
    if (!MAY_COMPILE(context->device = translated_backend.open(&context->info, &err)))
        return report_error(cudaErrorDevicesUnavailable, &err);
    translated_serve_application(context->device);
    return cudaSuccess;
}

bool context_enter(void) {
    Context *context = context_current();
    refusal = context->device ? context->fault : open_device(context);
    return !refusal;
}

cudaError_t context_refusal(void) {
    return refusal;
}

cudaError_t context_failure(Context *context, const Error *err) {
    static const cudaError_t codes[] = {
        [FAULT_NONE] = cudaErrorLaunchFailure,   [FAULT_ASSERT] = cudaErrorAssert,
        [FAULT_TRAP] = cudaErrorLaunchFailure,   [FAULT_ADDRESS] = cudaErrorIllegalAddress,
        [FAULT_STACK] = cudaErrorIllegalAddress, [FAULT_CALL] = cudaErrorInvalidPc};
    context->fault = codes[translated_last_fault(context->device)];
    context->completed = context->issued;
    return report_error(context->fault, err);
}

cudaError_t context_wait(Context *context) {
    Error err;
    if (context->fault || context->completed == context->issued)
        return context->fault;
    if (!context->device->backend->finish(context->device, &err))
        return context_failure(context, &err);
    context->completed = context->issued;
    return mirrors_fetch(context);
}

static void *wait_in_thread(void *context) {
    context_wait(context);
    return NULL;
}

/* The driver's thread-local variables may be destroyed already, as Oclgrind's are, so a new thread makes the calls. */
static void wait_for_all(void *unused) {
    (void)unused;
    runtime_lock();
    for (Context *context = contexts; context < contexts + listed_count && !is_adopted; context++) {
        pthread_t waiter;
        if (context->completed != context->issued && !pthread_create(&waiter, NULL, wait_in_thread, context))
            pthread_join(waiter, NULL);
    }
    runtime_unlock(cudaSuccess);
}

/* Work must end before the driver's destructors run at exit, and some of those are registered only as it builds
 * kernels. A thread's destructors are the one hook that is sure to run before them all. */
void context_note_work(Context *context) {
    extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
    static _Thread_local bool is_hooked;
    if (!is_hooked)
        is_hooked = !__cxa_thread_atexit_impl(wait_for_all, NULL, contexts);
    context->issued++;
}

static void forget_device(Context *context) {
    blocks_forget(context);
    streams_forget(context);
    if (context->probe)
        opencl.ReleaseEvent(context->probe);
    *context = (Context){.info = context->info, .ordinal = context->ordinal, .resets = context->resets + 1};
}

void lathe_runtime_adopt(void *device) {
    Error err;
    runtime_lock();
    if (contexts[0].device != device && opencl_load(&err)) {
        forget_device(&contexts[0]);
        contexts[0].device = device;
        contexts[0].info = contexts[0].device->info;
        listed_count = 1;
        is_adopted = true;
    }
    runtime_unlock(cudaSuccess);
}

static cudaError_t reset(Context *context) {
    Device *device = context->device;
    if (is_adopted)
        return report(cudaErrorNotPermitted, "a host function cannot reset the device that Lathe runs it on");
    context_wait(context);
    forget_device(context);
    if (device)
        device->backend->close(device);
    last_error = cudaSuccess;
    return cudaSuccess;
}

cudaError_t cudaDeviceReset(void) {
    return LOCKED(reset(context_current()));
}

cudaError_t cudaThreadExit(void) {
    return cudaDeviceReset();
}

cudaError_t context_synchronize(Context *context) {
    context->issued += is_adopted; /* its owner queues work too */
    return context_wait(context);
}

cudaError_t cudaDeviceSynchronize(void) {
    return WITH_DEVICE(streams_interrupt_capture(context_current(), true) ? cudaErrorStreamCaptureUnsupported
                                                                          : context_synchronize(context_current()));
}

cudaError_t cudaThreadSynchronize(void) {
    return cudaDeviceSynchronize();
}

cudaError_t cudaGetDeviceCount(int *count) {
    REQUIRE(count);
    return LOCKED((*count = context_count()) ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
    Context *context;
    TRY(LOCKED(context_find(device, &context)));
    current_ordinal = device;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    REQUIRE(device);
    *device = current_ordinal;
    return cudaSetDevice(current_ordinal);
}

#define MEANING(name, NAME, code, meaning) {code, "cudaError" #name, meaning},

static const struct {
    int code;
    const char *name, *meaning;
} errors[] = {{0, "cudaSuccess", "no error"}, __LATHE_ERRORS(MEANING)};

static const char *describe_error(cudaError_t error, bool by_name) {
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == (int)error)
            return by_name ? errors[i].name : errors[i].meaning;
    return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
    return describe_error(error, false);
}

const char *cudaGetErrorName(cudaError_t error) {
    return describe_error(error, true);
}
