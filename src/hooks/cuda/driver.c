#include "hooks/cuda/driver.h"

#include <pthread.h>

#include "base/library.h"
#include "capture/ledger.h"

HookDriver driver;
_Thread_local unsigned own_call_depth;
_Atomic int stream_capture_count;

static bool is_loaded;

static bool load_tables(Error *err) {
#define REQUIRED(name, suffix, parameters) {"cu" #name suffix, offsetof(HookDriver, name)},
#define OPTIONAL(name, suffix, parameters) {"cu" #name suffix, offsetof(HookDriver, name), true},
    static const LibrarySymbol symbols[] = {EACH_HOOK_FUNCTION(REQUIRED) EACH_OPTIONAL_FUNCTION(OPTIONAL)};
    const char *names[] = {"libcuda.so.1"};
    if (!cuda_load(err))
        return false;
    if (!cuda.FuncGetParamInfo)
        return fail(err, STATUS_BAD_INPUT, "it takes a driver for CUDA 12.4 or later");

    return library_load("the CUDA driver", (Strings){names, 1}, symbols, COUNT(symbols), &driver, err);
}

static void load_once(void) {
    Error err;
    own_call_depth++;
    is_loaded = load_tables(&err);
    own_call_depth--;

    if (!is_loaded && ledger_shared())
        ledger_note(NOTE_FAILED, "CUDA launches cannot be watched: %s", err.message);
}

bool cuda_has_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return is_loaded;
}

int cuda_relax_capture(int mode) {
    if (stream_capture_count > 0)
        driver.ThreadExchangeStreamCaptureMode(&mode);
    return mode;
}
