#include "lookup.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "interpose/dlsym_hook.h"

/* The linker names the two ends of the section. */
extern StandIn *const first_stand_in[] __asm__("__start_stand_ins");
extern StandIn *const end_of_stand_ins[] __asm__("__stop_stand_ins");

void *plain_dlsym(void *library, const char *name) {
    return next_dlsym()(library, name);
}

static StandIn *find_stand_in(const char *name) {
    for (StandIn *const *entry = first_stand_in; entry < end_of_stand_ins; entry++)
        if (equal((*entry)->name, name))
            return *entry;
    return NULL;
}

/* An executable that links cuBLAS reaches this library by the name alone. If it asks dlsym too, it wants cuBLAS's own
 * function, such as to compare the two. */
static bool wants_original(const void *caller, const char *name, const void *function) {
    const void *executable = (const void *)getauxval(AT_PHDR); /* NOLINT(performance-no-int-to-ptr) */
    return is_in_same_object(caller, executable) && plain_dlsym(RTLD_NEXT, name) == function;
}

static void *dlsym_in_cuda_library(void *library, const char *name) {
    void *function = plain_dlsym(library, name);
    StandIn *stand_in = function ? find_stand_in(name) : NULL;
    if (!stand_in || !is_in_cublas(function))
        return function;

    bool is_left_alone = wants_original(CALLER, name, function);
    dlerror(); /* The caller's own search succeeded, so it must find no error. */
    if (is_left_alone)
        return function;

    /* A stand-in serves one release of cuBLAS, since another's handles mean nothing to it. */
    void *known = NULL;
    if (!atomic_compare_exchange_strong(&stand_in->original, &known, function) && known != function)
        return function;

    keep_loaded(function);
    memcpy((void *)&function, (void *)&stand_in->function, sizeof function);
    return function;
}
